"""What the wall knows of each host and each run. All viewers share it."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import anyio
from cachetools import FIFOCache

from fleet import events
from fleet.api import Fleet
from fleet.errors import FINAL_CODES, FleetError
from fleet.inventory.host import Capability, Endpoint, Host
from fleet.limb.channels import DesktopChannel
from fleet.limb.limb import Limb
from fleet.redact import safe_text
from fleet.results import HostResult, Status
from fleet.store.outcomes import LastOutcome

Facts = dict[str, Any]

SURFACE = "wall"

_CONNECTS_AT_ONCE = 50
_LONGEST_PAUSE = 60.0
_CLIENT_TILE_SECONDS = 300.0
_SURVEY_SECONDS = 0.4
_TILES_AT_ONCE = 200
_PLAYBOOKS, _ACTIONS = 20, 10
_OUTCOMES_SECONDS = 2.0
_CLOCK_SLACK_SECONDS = 5.0
_FOLLOWED_KEPT = 200
_ONLY_LOOKING = ("screen", "read", "wait", "status", "open", "control", "reconnect")
_LOOK, _ACTION, _PLAYBOOK = range(3)
_SILENT_SECONDS = 3.0


@dataclass(slots=True, eq=False)
class WallTile:
    """What the wall knows of one host."""

    id: int
    host: Host
    group: str
    own: bool
    """Whether it is in the server's inventory. The wall never connects to a client's host."""
    step: str = ""
    queued: bool = False
    """Whether it is waiting to start in a run."""
    outcome: LastOutcome | None = None
    weight: int = _LOOK
    """What kind of run the outcome is of."""
    failure: FleetError | None = None
    """Why the wall could not connect."""
    failures: int = 0
    retry_at: float = 0.0
    last_used: float = 0.0
    asked: float = 0.0
    """When the wall first asked its quiet desktop for a sign of life."""

    @property
    def may_show(self) -> bool:
        return self.host.has_desktop and Capability.LOOK in self.host.allow

    @property
    def connects_itself(self) -> bool:
        """Whether the wall connects without being asked. It never does if that is a logon."""
        return self.own and self.may_show and not self.host.endpoint.transport.opens_with_logon

    def failed(self, error: FleetError) -> None:
        self.failure, self.failures = error, self.failures + 1
        pause = min(2.0 ** min(self.failures, 6), _LONGEST_PAUSE)
        self.retry_at = math.inf if error.code in FINAL_CODES else time.monotonic() + pause

    def ended(self, outcome: LastOutcome, weight: int) -> None:
        """A failure stays until a run of at least its weight replaces it."""
        failed = self.outcome is not None and self.outcome.status is not Status.OK
        weight = _LOOK if outcome.status is Status.SKIPPED else weight
        if not failed or weight >= self.weight:
            self.outcome, self.weight = outcome, weight

    def forget_failure(self) -> None:
        self.failure, self.failures, self.retry_at = None, 0, 0.0


class Board:
    def __init__(self, fleet: Fleet, limit: str | None) -> None:
        self.fleet = fleet
        self.tiles: dict[int, WallTile] = {}
        self.connecting = anyio.Semaphore(_CONNECTS_AT_ONCE)
        self.making_thumbnail = anyio.Lock()
        """Thumbnails are made one at a time, so that they do not delay an open screen."""
        self.making_report = anyio.Lock()
        self._shows_client_hosts = limit is None
        self._ids = itertools.count()
        self._by_endpoints: dict[tuple[Endpoint, Endpoint | None], WallTile] = {}
        self._in_runs: dict[str, dict[str, WallTile]] = {}
        self._followed: FIFOCache[str, str] = FIFOCache(_FOLLOWED_KEPT)
        """The kinds of the latest runs in this process, whose events say more than the journal."""
        self._outcomes_read: tuple[float, list[Facts] | None] = 0.0, None
        self._surveying = anyio.Lock()
        self._surveyed = -math.inf
        self._survey: tuple[dict[int, Facts], list[Facts]] = {}, []
        sizes = {name: len(members) for name, members in fleet.inventory.groups.items()}
        for host in fleet.hosts(limit) if limit else fleet.inventory.hosts.values():
            self._add(host, min(host.groups, key=sizes.__getitem__, default=""), own=True)

    @contextmanager
    def listening(self) -> Iterator[None]:
        for run in self.fleet.runs:
            self._follow(run, "play")
        with self.fleet.listening(self._hear):
            yield

    def limb(self, tile: WallTile) -> Limb | None:
        return self.fleet.limbs.find(tile.host)

    def live(self, tile: WallTile) -> DesktopChannel | None:
        """Its desktop, if anyone in this process is connected to it and it may be seen."""
        limb = self.limb(tile)
        return (
            limb.desktop if limb and limb.desktop and limb.desktop.link and tile.may_show else None
        )

    def is_silent(self, tile: WallTile) -> bool:
        """Whether its desktop is connected and does not answer, so that its picture is old."""
        desktop = self.live(tile)
        unanswered = desktop is not None and desktop.last_heard < tile.asked
        return unanswered and time.monotonic() - tile.asked > _SILENT_SECONDS

    def shows_all(self, names: Iterable[str]) -> bool:
        shown = {tile.host.name for tile in self.tiles.values()}
        return self._shows_client_hosts or shown.issuperset(names)

    def changed(self) -> None:
        """Make the next survey a fresh one, because a person has acted."""
        self._surveyed = -math.inf

    async def survey(self) -> tuple[dict[int, Facts], list[Facts]]:
        """The facts of each tile, and the newest runs. Viewers share a recent answer."""
        async with self._surveying:
            if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
                self._surveyed = time.monotonic()
                self._update_client_tiles()
                runs = await self._read_runs()
                self._survey = await self._read_tiles(), runs
            return self._survey

    async def _read_tiles(self) -> dict[int, Facts]:
        # A thread would be slower: it would wait for the GIL after each small system call.
        facts = {}
        for at, tile in enumerate(list(self.tiles.values()), 1):
            facts[tile.id] = self._facts(tile)
            if at % _TILES_AT_ONCE == 0:
                await anyio.lowlevel.checkpoint()
        return facts

    async def _read_runs(self) -> list[Facts]:
        try:
            runs = await anyio.to_thread.run_sync(self.fleet.history.overview, _PLAYBOOKS, _ACTIONS)
            await self._read_outcomes(runs)
        except FleetError:
            return self._survey[1]  # People can still take over while the journal is out of order.
        texts = ("name", "pattern", "caller")
        return [run | {name: safe_text(run[name]) for name in texts} for run in runs]

    async def _read_outcomes(self, runs: list[Facts]) -> None:
        """Learn of playbooks that ran before this server started, or in another process."""
        last, known = self._outcomes_read
        others = [r for r in runs if r["kind"] != "action" and r["run"] not in self._followed]
        if others == known or abs((now := time.time()) - last) < _OUTCOMES_SECONDS:
            return
        # A run's end reaches the journal a little after its time.
        since = last - _CLOCK_SLACK_SECONDS
        outcomes = await anyio.to_thread.run_sync(self.fleet.history.last_outcomes, since)
        self._outcomes_read = now, others
        for tile in self.tiles.values():
            outcome = outcomes.get(tile.host.name) if tile.own else None
            if outcome is None or outcome.run in self._followed:
                continue
            outweighs = outcome.error and tile.weight < _PLAYBOOK
            if outweighs or not tile.outcome or tile.outcome.ended < outcome.ended:
                tile.ended(outcome, _PLAYBOOK)

    def _facts(self, tile: WallTile) -> Facts:
        lease = self.fleet.lease_status(tile.host.endpoint.machine)
        limb, host, outcome = self.limb(tile), tile.host, tile.outcome
        state = limb.state if limb else "closed"
        failure = None if state == "connected" else tile.failure
        return {
            "id": tile.id,
            "name": safe_text(host.name),
            "group": safe_text(tile.group),
            "protocol": host.endpoint.protocol,
            "desktop": host.has_desktop,
            "logon": host.endpoint.transport.opens_with_logon,
            "address": safe_text(host.endpoint.place),
            "own": tile.own,
            "hidden": host.has_desktop and not tile.may_show,
            "state": "failed" if failure else "silent" if self.is_silent(tile) else state,
            "problem": failure and safe_text(f"{failure.code}: {failure.message}"),
            "lease": lease["state"],
            "holder": lease["holder"] and safe_text(lease["holder"]),
            "step": safe_text(tile.step),
            "queued": tile.queued,
            "outcome": outcome and outcome.status.value,
            "cause": safe_text(_cause(outcome)) if outcome else None,
            "run": outcome and outcome.run,
        }

    def _add(self, host: Host, group: str, *, own: bool) -> WallTile:
        tile = WallTile(next(self._ids), host, group, own)
        self.tiles[tile.id] = self._by_endpoints[host.endpoint, host.ssh] = tile
        return tile

    def _tile_of(self, host: Host) -> WallTile | None:
        tile = self._by_endpoints.get((host.endpoint, host.ssh))
        if tile is None and self._shows_client_hosts:
            tile = self._add(host, next(iter(host.groups), ""), own=False)
        if tile:
            tile.last_used = time.monotonic()
        return tile

    def _update_client_tiles(self) -> None:
        for host in self.fleet.limbs.hosts():
            self._tile_of(host)
        awaited = {tile for run in self._in_runs.values() for tile in run.values()}
        for tile in [each for each in self.tiles.values() if not each.own]:
            if tile not in awaited and time.monotonic() - tile.last_used > _CLIENT_TILE_SECONDS:
                del self.tiles[tile.id], self._by_endpoints[tile.host.endpoint, tile.host.ssh]

    def _follow(self, name: str, kind: str) -> None:
        run = self.fleet.runs.get(name)
        if run and run.caller.surface != SURFACE:
            self._followed[name] = kind
            tiles = {host.name: self._tile_of(host) for host in run.hosts}
            self._in_runs[name] = {host: tile for host, tile in tiles.items() if tile}
            for host, tile in self._in_runs[name].items():
                tile.queued = host not in run.ended

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted):
            self._follow(event.run, event.kind)
        elif isinstance(event, events.RunEnded):
            self._in_runs.pop(event.run, None)
        elif isinstance(event, events.StepStarted | events.HostEnded) and (
            tile := self._in_runs.get(event.run, {}).get(event.host)
        ):
            tile.queued = False
            if isinstance(event, events.StepStarted):
                tile.step = event.name
            else:
                tile.step, kind = "", self._followed.get(event.run, "play")
                tile.ended(_outcome(event.run, event.result), _weight(kind, event.result))


def _outcome(run: str, result: HostResult) -> LastOutcome:
    failed = (step.name for step in result.steps if result.error and step.error == result.error)
    return LastOutcome(run, time.time(), result.status, result.error, next(failed, ""))


def _weight(kind: str, result: HostResult) -> int:
    if kind in ("play", "shard"):
        return _PLAYBOOK
    acted = kind == "action" and any(step.action not in _ONLY_LOOKING for step in result.steps)
    return _ACTION if acted else _LOOK


def _cause(outcome: LastOutcome) -> str:
    if outcome.error is None:
        return ""
    place = f" at {outcome.step}" if outcome.step else ""
    return f"{outcome.error.code}{place}: {outcome.error.message}"
