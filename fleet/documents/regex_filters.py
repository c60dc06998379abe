"""The template filters `regex_search` and `regex_replace`, which work as in Ansible.

They use the `regex` library because it has a time limit, and `re` has none.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fleet.documents.template_values import MAX_LENGTH, refuse_if, to_text

if TYPE_CHECKING:
    import regex

_SECONDS = 1.0
_LONGEST_PATTERN = 10_000
_MOST_REPEATS = 100_000
_GROUP = re.compile(r"\\g<(\w+)>|\\([0-9]+)")


def regex_search(
    value: Any, pattern: Any, *groups: str, ignorecase: bool = False, multiline: bool = False
) -> str | list[str | None] | None:
    """The first match, or a list of the groups asked for. None if nothing matches."""
    wanted = [_group(each) for each in groups]
    with _compiled(pattern, ignorecase, multiline) as compiled:
        found = compiled.search(to_text(value), timeout=_SECONDS)
    if found is None:
        return None
    return [found[each] for each in wanted] if wanted else found[0]


def regex_replace(
    value: Any,
    pattern: Any = "",
    replacement: Any = "",
    ignorecase: bool = False,
    multiline: bool = False,
    count: int = 0,
    mandatory_count: int = 0,
) -> str:
    template, length = to_text(replacement), 0

    def expand(found: regex.Match[str]) -> str:
        nonlocal length
        longest_group = max(map(len, [found[0], *found.groups("")]))
        length += len(template) + template.count("\\") * longest_group
        refuse_if(length > MAX_LENGTH)
        return found.expand(template)

    with _compiled(pattern, ignorecase, multiline) as compiled:
        text, made = compiled.subn(expand, to_text(value), count=count, timeout=_SECONDS)
    if mandatory_count and made != mandatory_count:
        raise ValueError(f"the pattern should match {mandatory_count} times, but matches {made}")
    return text


def _group(reference: str) -> int | str:
    if not (found := _GROUP.fullmatch(reference)):
        raise ValueError(r"name a group as '\\1' or '\\g<name>', with two backslashes")
    name = found[1] or found[2]
    return int(name) if name.isdecimal() else name


@contextmanager
def _compiled(pattern: Any, ignorecase: bool, multiline: bool) -> Iterator[regex.Pattern[str]]:
    import regex  # It is slow to load, and few templates need it.

    text, repeats = to_text(pattern), 1
    # The library unrolls counted repeats while it compiles, where no time limit applies.
    for least in re.findall(r"\)\{([0-9]+)", text):
        repeats *= max(1, int(least))
    repeats *= max([1, *map(int, re.findall(r"[^)]\{([0-9]+)", text))])
    if len(text) > _LONGEST_PATTERN or repeats > _MOST_REPEATS:
        raise OverflowError("the pattern is too large")
    flags = (regex.IGNORECASE if ignorecase else 0) | (regex.MULTILINE if multiline else 0)
    try:
        yield regex.compile(text, flags)
    except TimeoutError:
        raise OverflowError(f"the pattern takes more than {_SECONDS:g} s") from None
