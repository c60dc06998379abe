"""Templates and expressions. Jinja is loaded only when text turns out to hold one."""

from __future__ import annotations

import re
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

# `{{ host.name }}`, but no word that Jinja gives a meaning of its own.
_NAME = re.compile(
    r"\{\{ *(?!(?i:true|false|none|not|self|range|dict|namespace|cycler|joiner)\b)"
    r"([A-Za-z]\w*(?:\.[A-Za-z]\w*)*) *\}\}",
    re.ASCII,
)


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
    with explained(value):
        if parts := _fill_names(value, context):
            whole = len(parts) == 3 and not parts[0] and not parts[2]
            return settled(parts[1]) if whole else "".join(map(to_text, parts))
        from fleet.documents.sandbox import compile_template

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
    if parts := _split_at_names(text):
        return {path.partition(".")[0] for path in parts[1::2]}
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


def _split_at_names(text: str) -> list[str] | None:
    """Text and dotted names in turn, if the template is no more than that.

    Most are, and compiling one costs half a millisecond, which 10,000 hosts would feel.
    """
    parts = _NAME.split(text)
    return None if any(is_template(each) or each.endswith("{") for each in parts[::2]) else parts


def _fill_names(text: str, context: Mapping[str, Any]) -> list[Any] | None:
    """None leaves the template to Jinja, which also explains a name that is missing."""
    parts: list[Any] = _split_at_names(text) or []
    for at in range(1, len(parts), 2):
        value: Any = context
        for name in parts[at].split("."):
            if not isinstance(value, Mapping) or name not in value:
                return None
            value = value[name]
        parts[at] = value
    return parts or None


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
