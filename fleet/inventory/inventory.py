"""The hosts and groups that a run may choose from, and the patterns that choose."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from fleet.documents.values import Flag, plain
from fleet.errors import FleetError, bad_request, did_you_mean
from fleet.inventory.host import Endpoint, Host
from fleet.inventory.ranges import expand, has_range

_LIST_THEM = "`fleet hosts` lists the hosts and their groups."
# A var written as `no` is text that counts as false. JSON would lose that, so it is marked.
_FLAG = "$flag"


def pack_flags(value: Any) -> Any:
    return plain(value, lambda each: {_FLAG: str(each)} if isinstance(each, Flag) else each)


def unpack_flags(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {_FLAG}:
            return Flag(value[_FLAG])
        return {key: unpack_flags(each) for key, each in value.items()}
    return [unpack_flags(each) for each in value] if isinstance(value, list) else value


class _KeepingFlags:
    """Makes pydantic keep the flags in a host's vars when it dumps and loads the host."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        schema = handler(source)
        return core_schema.no_info_after_validator_function(
            lambda host: replace(host, vars=unpack_flags(dict(host.vars))),
            schema,
            serialization=core_schema.wrap_serializer_function_ser_schema(
                lambda host, dump: dump(replace(host, vars=pack_flags(dict(host.vars)))),
                schema=schema,
            ),
        )


@dataclass(frozen=True)
class Inventory:
    hosts: dict[str, Annotated[Host, _KeepingFlags()]]
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each group's hosts, those of its children included."""
    warnings: list[str] = field(default_factory=list)
    paths: frozenset[Path] = field(default=frozenset(), compare=False)
    """The files and folders that it was read from, including those under `sources`."""

    def select(self, pattern: str) -> list[Host]:
        """The hosts that match, in inventory order. The order of the terms does not matter."""
        if pattern in self.hosts and pattern not in self.groups:
            return [self.hosts[pattern]]
        terms = [term for part in pattern.split(",") if (term := part.strip())]
        if not terms:
            raise bad_request("the pattern is empty.", "Name a host or a group, or `all`.")
        added = [self._match(term) for term in terms if term[0] not in "!&"]
        chosen: set[str] = set().union(*added) if added else set(self.hosts)
        for term in terms:
            if term[0] == "&":
                chosen &= self._match(term[1:].strip())
            elif term[0] == "!":
                chosen -= self._match(term[1:].strip(), glob_may_miss=True)
        if not chosen:
            raise bad_request(f"the pattern {pattern!r} matches no host.", _LIST_THEM)
        return [host for name, host in self.hosts.items() if name in chosen]

    def select_names(self, pattern: str, recorded: Iterable[str]) -> list[str]:
        """As `select`, but also among recorded hosts that the inventory no longer has."""
        gone = {name: Host(name, Endpoint(name, "ssh", "", 0)) for name in recorded}
        return [host.name for host in Inventory(gone | self.hosts, self.groups).select(pattern)]

    def _match(self, term: str, *, glob_may_miss: bool = False) -> set[str]:
        """An unknown name is an error even after `!`, so a typing mistake cannot include a host."""
        if (named := self._named(term)) is not None:
            return named
        if has_range(term):
            try:
                found = [self._named(name) for name in expand(term)]
            except ValueError as error:
                raise bad_request(f"{error}.") from None
        else:
            glob = re.compile(fnmatch.translate(term), re.IGNORECASE)
            found = [self._named(name) for name in (*self.hosts, *self.groups) if glob.match(name)]
        matched = [each for each in found if each is not None]
        if not matched and not (glob_may_miss and re.search(r"[*?]", term)):
            raise self._unknown(term)
        return set().union(*matched)

    def _named(self, name: str) -> set[str] | None:
        if name in self.hosts or name in self.groups:
            return {*self.groups.get(name, ()), *([name] if name in self.hosts else [])}
        if name == "all":
            return set(self.hosts)
        if name == "ungrouped":
            return {host.name for host in self.hosts.values() if not host.groups}
        spellings = self._by_fold.get(name.casefold(), [])
        return self._named(spellings[0]) if len(spellings) == 1 else None

    @cached_property
    def _by_fold(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in dict.fromkeys((*self.hosts, *self.groups)):
            spellings.setdefault(name.casefold(), []).append(name)
        return spellings

    def _unknown(self, term: str) -> FleetError:
        nearest = did_you_mean(term, ("all", *self.groups, *list(self.hosts)[:5000]))
        hint = "Separate the parts of a pattern with commas." if re.search(":[!&a-z]", term) else ""
        return bad_request(f"no host or group matches {term!r}.{nearest}", hint or _LIST_THEM)
