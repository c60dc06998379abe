"""A playbook made ready for a set of hosts, and what can be known to be wrong before it runs."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fleet.actions import ACTIONS, Action
from fleet.actions.paths import Paths
from fleet.documents.templates import environment, is_template, render_text
from fleet.documents.text import Place, error_at
from fleet.documents.values import texts_in
from fleet.errors import FleetError, did_you_mean
from fleet.inventory.host import Host
from fleet.playbook.items import load_items
from fleet.playbook.model import RESERVED_NAMES, ItemSource, Playbook, Step, flattened
from fleet.playbook.parse import placed
from fleet.playbook.scope import Scope

_KEYS = re.compile(r"[\t\r\n]")
_GUARDED = re.compile(r"\b(defined|undefined|default|d)\b")


@dataclass(frozen=True, slots=True)
class Plan:
    """A playbook with its items loaded. `extra` holds the caller's `vars`."""

    playbook: Playbook
    extra: Mapping[str, Any]
    paths: Paths
    items: dict[str, Any] | None
    registered: frozenset[str]
    timeout: float | None = None
    """The timeout of each step that sets none."""
    item_warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, playbook: Playbook, extra: Mapping[str, Any], paths: Paths) -> Plan:
        shared = playbook.settings.items is not None
        warnings: list[str] = []
        values = _run_values(playbook, extra)
        items = load_items(playbook, values, paths, warnings.append) if shared else None
        registered = filter(None, (step.controls.register_as for step in playbook.every_step()))
        return cls(
            playbook, extra, paths, items, frozenset(registered), item_warnings=tuple(warnings)
        )

    @property
    def pattern(self) -> str | None:
        if (hosts := self.playbook.settings.hosts) is None:
            return None
        with placed(self.playbook.place):
            return render_text(hosts, _run_values(self.playbook, self.extra))

    def digest(self, salt: str) -> str:
        """Hash the playbook, includes, items and `extra`. It is slow, as they may hold secrets."""
        content = json.dumps(
            [self.playbook.sources, self.items, sorted(self.extra.items())], default=str
        )
        whole = hashlib.pbkdf2_hmac("sha256", content.encode(), salt.encode(), 20_000).hex()
        return f"{whole}.{self.items_digest(salt)}"

    def items_digest(self, salt: str) -> str:
        """Hash the items whose key is only their position, as an edit could move them."""
        source = self.playbook.settings.items
        keyed = isinstance(source, ItemSource) and source.key
        items = {} if keyed else self.items or {}
        numbered = [(key, item) for key, item in items.items() if isinstance(item, dict | list)]
        return hashlib.sha256(json.dumps([salt, numbered], default=str).encode()).hexdigest()

    def warnings(self) -> Iterator[str]:
        """Warn of doubtful items. A line break is typed as Return, which can submit half a row."""
        yield from self.item_warnings
        rows = (self.items or {}).items()
        if keys := [key for key, row in rows if any(_KEYS.search(text) for text in texts_in(row))]:
            listed = ", ".join(keys[:10])
            yield f"a line break or tab in these items is typed as Return or Tab: {listed}"

    def vars_digests(self, hosts: Sequence[Host], salt: str) -> dict[str, str | None]:
        """For each host, a digest of those of its values that the playbook mentions."""
        words = set(re.findall(r"\w+", "\n".join(self.playbook.sources)))

        def digest(host: Host) -> str:
            used = {k: v for k, v in {"index": host.index, **host.vars}.items() if k in words}
            content = json.dumps([salt, used], sort_keys=True, default=str)
            return hashlib.sha256(content.encode()).hexdigest()[:16]

        return {host.name: digest(host) for host in hosts}

    def settings_for(self, host: Host) -> Host:
        """The host, with the playbook's `ignore` and `languages` added to its own."""
        own = self.playbook.settings
        if not own.ignore and not own.languages:
            return host
        languages = tuple(dict.fromkeys((*host.languages, *own.languages)))
        return replace(host, ignore=(*host.ignore, *own.ignore), languages=languages)

    def refuse_unreadable(self, hosts: Sequence[Host]) -> None:
        """Raise if this installation cannot read the hosts' languages."""
        desktops = (self.settings_for(host) for host in hosts if host.has_desktop)
        for languages in {host.languages for host in desktops} - {()}:
            from fleet.vision.languages import check_readable  # It loads numpy.

            with placed(self.playbook.place):
                check_readable("", languages)

    def scope(self, host: Host) -> Scope:
        return Scope(self.playbook, host, self.extra, self.paths)

    def certain_actions(self, scope: Scope, steps: Sequence[Step]) -> Iterator[tuple[Step, Action]]:
        """The actions that are sure to run and can be filled in now. Raises if one cannot be."""
        for step in flattened(steps, certain=True):
            if step.verb in ACTIONS and step.names.isdisjoint(self.registered):
                yield step, scope.action(step)

    def render_steps(self, host: Host) -> list[tuple[Step, Action]]:
        """Fill in a host's steps, with the first item if there are items."""
        scope, playbook = self.scope(host), self.playbook
        steps = playbook.steps if self.items != {} else ()
        if self.items:
            scope.learned["item"] = next(iter(self.items.values()))
        first = [*playbook.setup, *steps, *playbook.always]
        list(self.certain_actions(scope, playbook.recover))  # Only to find mistakes.
        return list(self.certain_actions(scope, first))

    def validate(self, hosts: Sequence[Host]) -> None:
        """Raise for a mistake that would fail on every host."""
        for error in self.unknown_names(hosts):
            raise error
        errors: list[FleetError] = []
        for host in hosts[:: max(1, len(hosts) // 100)]:
            try:
                for step, action in self.render_steps(host):
                    if step.fixed is None:
                        with placed(step.place):
                            action.check()
            except FleetError as error:
                errors.append(error)
            else:
                return
        if errors and (len(hosts) < 200 or not any(host.vars for host in hosts)):
            raise errors[0]

    def unknown_names(self, hosts: Sequence[Host] = ()) -> Iterator[FleetError]:
        """An error for each name that a step uses unguarded, and that nothing defines."""
        playbook, steps = self.playbook, list(self.playbook.every_step())
        if not playbook.outputs and not any(step.names for step in steps):
            return
        known = {*self.extra, *self.registered, *RESERVED_NAMES, *environment().globals}
        known.update(playbook.settings.vars or {}, *(host.vars for host in hosts))
        guarded: set[Step] = set()
        for step in steps:
            if _is_guarded([step.fields, step.controls.when, step.controls.loop]):
                guarded.update(flattened([step]))
            if step not in guarded:
                yield from _undefined(step.names, known, step.place)
        for output in playbook.outputs:
            if not _is_guarded(output.value):
                yield from _undefined(output.names, known, output.place)


def _run_values(playbook: Playbook, extra: Mapping[str, Any]) -> dict[str, Any]:
    """The values that are the same for every host."""
    own = playbook.settings.vars or {}
    return {**{name: value for name, value in own.items() if not is_template(value)}, **extra}


def _is_guarded(value: Any) -> bool:
    return any(map(_GUARDED.search, texts_in(value)))


def _undefined(names: frozenset[str], known: set[str], place: Place) -> Iterator[FleetError]:
    for name in sorted(names - known):
        message = f"{name!r} is not defined.{did_you_mean(name, known)}"
        yield error_at(place, message, "Set it in the playbook's `vars`, or with `vars=`.")
