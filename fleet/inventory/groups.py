"""Which groups a host is in, and what it inherits from them."""

from __future__ import annotations

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from fleet.documents.text import error_at
from fleet.errors import did_you_mean
from fleet.inventory.draft import Draft, GroupDraft, HostDraft
from fleet.inventory.layers import Layer

MAX_DEPTH = 64


class Inherited(NamedTuple):
    groups: tuple[str, ...]
    layer: Layer
    """All their layers in one. A layer nearer to the host overrides a farther one."""


class GroupTree:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._parents: dict[str, list[str]] = {name: [] for name in draft.groups}
        for group in draft.groups.values():
            for child, place in group.children.items():
                if child not in draft.groups:
                    message = f"group {group.name} has the child {child!r}, which is not a group."
                    raise error_at(place, message + did_you_mean(child, draft.groups))
                self._parents[child].append(group.name)
        depths = self._depths()
        self._precedence = {
            name: (depths[name], group.rank, written)
            for written, (name, group) in enumerate(draft.groups.items())
        }
        self._inherited: dict[tuple[tuple[GroupDraft, ...], tuple[str, ...]], Inherited] = {}

    def inherited(self, host: HostDraft) -> Inherited:
        """What the host inherits. Hosts that are in the same groups share one result."""
        key = (tuple(host.scopes), tuple(host.groups))
        if key not in self._inherited:
            names = sorted(self._with_ancestors(host.groups), key=self._precedence.__getitem__)
            groups = [self._draft.everyone, *host.scopes, *(self._draft.groups[n] for n in names)]
            if not names and self._draft.ansible in host.scopes:
                groups.append(self._draft.ungrouped)
            layers = [layer for group in groups for layer in group.fallbacks]
            layers += [layer for group in groups for layer in group.layers]
            layers += [layer for group in groups for layer in group.overrides]
            empty = Layer(self._draft.everyone.place, Path(), "a host")
            self._inherited[key] = Inherited(tuple(names), empty.overridden_by(*layers))
        return self._inherited[key]

    def _with_ancestors(self, names: Iterable[str]) -> set[str]:
        found, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self._parents[name]
        return found

    def _depths(self) -> dict[str, int]:
        groups, depths = self._draft.groups, dict[str, int]()
        try:
            for name in TopologicalSorter(self._parents).static_order():
                depths[name] = 1 + max((depths[each] for each in self._parents[name]), default=0)
                if depths[name] > MAX_DEPTH:
                    message = f"groups are nested more than {MAX_DEPTH} deep."
                    raise error_at(groups[name].place, message)
        except CycleError as error:
            cycle = error.args[1]
            message = f"'children' goes round in a cycle: {' > '.join(cycle[:12])}."
            raise error_at(groups[cycle[-2]].children[cycle[-1]], message) from None
        return depths
