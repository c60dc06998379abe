"""Templates and expressions. Jinja is loaded only when text turns out to hold one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fleet.documents.template_values import Raw, Withheld, settled, to_text
from fleet.documents.values import TRUTHS
from fleet.errors import FleetError, bad_request

if TYPE_CHECKING:
    from jinja2 import Environment

__all__ = [
    "Raw",
    "check_expression",
    "check_template",
    "environment",
    "evaluate",
    "explained",
    "is_template",
    "render",
    "render_text",
    "to_text",
    "withheld",
]


def is_template(text: object) -> bool:
    return isinstance(text, str) and ("{{" in text or "{%" in text)


def render(value: Any, context: Mapping[str, Any]) -> Any:
    """`value` with every template in it filled in. One whole `{{ expression }}` keeps its type."""
    if isinstance(value, dict):
        return {key: render(each, context) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [render(each, context) for each in value]
    if not is_template(value):
        return value
    from fleet.documents.sandbox import compile_template

    with explained(value):
        return settled(compile_template(value).run(context))


def render_text(text: str, context: Mapping[str, Any]) -> str:
    return str(to_text(render(text, context)))


def evaluate(expression: str | bool | float, context: Mapping[str, Any]) -> Any:
    """The value of an expression, written with or without braces."""
    if not isinstance(expression, str):
        return expression
    if expression in TRUTHS:
        return TRUTHS[expression]
    from fleet.documents.sandbox import compile_expression

    with explained(expression):
        return settled(compile_expression(expression).run(context))


def check_template(text: str) -> set[str]:
    """Refuse bad syntax. Returns the top-level names that the template uses."""
    if not is_template(text):
        return set()
    from fleet.documents.sandbox import compile_template

    with explained(text):
        return set(compile_template(text).names)


def check_expression(text: str | bool | float) -> set[str]:
    """Refuse bad syntax. Returns the top-level names that the expression uses."""
    if not isinstance(text, str) or text in TRUTHS:
        return set()
    from fleet.documents.sandbox import compile_expression

    with explained(text):
        return set(compile_expression(text).names)


def environment() -> Environment:
    """The shared sandbox, to overlay. Its `finalize` is `to_text`; render inside `explained`."""
    from fleet.documents.sandbox import SANDBOX

    return SANDBOX


def withheld(reason: str) -> Any:
    """A value that a template cannot use: any try is an error that gives `reason`."""
    return Withheld(reason)


@contextmanager
def explained(source: str) -> Iterator[None]:
    """Turn whatever goes wrong in a user's template into an error that shows the template."""
    try:
        yield
    except FleetError:
        raise
    except Exception as error:  # An expression can raise anything that Python can.
        reason = str(getattr(error, "message", None) or error)
        if isinstance(error, RecursionError | SyntaxError):
            reason = "it is nested too deeply"
        shown = source if len(source) <= 80 else source[:77] + "..."
        stop = "" if reason.endswith((".", "?")) else "."
        raise bad_request(
            f"in {shown!r}: {reason}{stop}",
            "Correct the template. To keep braces as text, write {% raw %}{{ ... }}{% endraw %}.",
        ) from None
