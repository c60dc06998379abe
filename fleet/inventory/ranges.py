"""Names that stand for many hosts: `vdi-[08:11]`, `rack-[a:c]`, `node-[0:90:10]`."""

from __future__ import annotations

import itertools
import math
import re

MAX_HOSTS = 100_000

_RANGE = re.compile(r"\[([0-9]*|[a-zA-Z]):([0-9]+|[a-zA-Z])(?::([0-9]+))?\]")


def has_range(name: str) -> bool:
    return "[" in name and _RANGE.search(name) is not None


def expand(name: str) -> list[str]:
    """Every name that `name` stands for. Raises ValueError before making too many."""
    if "[" not in name:
        return [name]
    if len(name) > 1024:
        raise ValueError("a host's name is too long")
    found = list(_RANGE.finditer(name))
    spans = [_span(each) for each in found]
    if math.prod(len(span) for span in spans) > MAX_HOSTS:
        raise ValueError(f"{name!r} is more than the limit of {MAX_HOSTS:,} hosts")
    choices, at = [], 0
    for each, span in zip(found, spans, strict=True):
        first = each[1]
        width = len(first) if first.startswith("0") else 0
        choices.append([name[at : each.start()]])
        choices.append([chr(n) if first.isalpha() else str(n).zfill(width) for n in span])
        at = each.end()
    return ["".join(parts) for parts in itertools.product(*choices, [name[at:]])]


def _span(found: re.Match[str]) -> range:
    first, last, step = found[1] or "0", found[2], int(found[3] or 1)
    if first.isdigit() and last.isdigit():
        start, end = int(first), int(last)
    elif first.isalpha() and last.isalpha() and first.islower() == last.islower():
        start, end = ord(first), ord(last)
    else:
        raise ValueError(f"the range {found[0]} must be of numbers, or of letters in one case")
    if start > end:
        raise ValueError(f"the range {found[0]} runs backwards")
    if step == 0:
        raise ValueError(f"the range {found[0]} has a step of 0")
    if (end - start) // step >= MAX_HOSTS:
        raise ValueError(f"the range {found[0]} is more than the limit of {MAX_HOSTS:,} hosts")
    return range(start, end + 1, step)
