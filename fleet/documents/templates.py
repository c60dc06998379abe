"""Templates and expressions. Jinja is loaded only when text turns out to hold one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fleet.documents.template_values import Raw as Raw
from fleet.documents.template_values import to_plain_data
from fleet.documents.template_values import to_text as to_text
from fleet.documents.text import with_full_stop
from fleet.documents.values import TRUTHS
from fleet.errors import FleetError, bad_request

if TYPE_CHECKING:
    from jinja2 import Environment

# Matches a plain name such as `{{ host.name }}`, unless it is one of Jinja's own words.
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
            return to_plain_data(parts[1]) if whole else "".join(map(to_text, parts))
        from fleet.documents.sandbox import compile_template

        return to_plain_data(compile_template(value).run(context))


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
        return to_plain_data(compile_expression(expression).run(context))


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


def _split_at_names(text: str) -> list[str] | None:
    """Split a template into text and dotted names, or return None if it holds anything else.

    Most templates are this simple. Jinja needs 0.5 ms to compile one, too slow for 10,000 hosts.
    """
    parts = _NAME.split(text)
    return None if any(is_template(each) or each.endswith("{") for each in parts[::2]) else parts


def _fill_names(text: str, context: Mapping[str, Any]) -> list[Any] | None:
    """Fill in a simple template. Returns None if Jinja is needed, as for a missing name."""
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
        raise bad_request(
            f"in {shown!r}: {with_full_stop(reason)}",
            "Correct the template. To keep braces as text, write {% raw %}{{ ... }}{% endraw %}.",
        ) from None
