"""Playing one playbook again and again: start to start, and never two rounds at once."""

from __future__ import annotations

import sys
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial

import anyio

from fleet.api import Fleet
from fleet.errors import FleetError, bad_request
from fleet.events import Notice, RoundEnded
from fleet.faults import as_fleet_error
from fleet.inventory.loading import load_inventory
from fleet.inventory.secrets import Secrets
from fleet.playbook.play import play_here
from fleet.playbook.prepare import PreparedPlay
from fleet.playbook.request import PlayRequest
from fleet.results import Problem, RunResult, Status
from fleet.scheduler.engine import Engine
from fleet.scheduler.run import Run
from fleet.store.home import name_for
from fleet.store.leases import LeaseFiles
from fleet.watch.restraint import EndedSessions, WaryGate, left_to_a_person


@dataclass(frozen=True, slots=True)
class Schedule:
    every: float
    rest: float
    """For how many seconds a machine is left alone after a person has used it."""
    keep: int | None
    """How many good rounds stay in the journal, and how many others. None keeps all."""
    rounds: int | None = None
    """After how many rounds to end."""


@dataclass(frozen=True, slots=True)
class Round:
    number: int
    started: float
    seconds: float
    outcome: RunResult | FleetError
    """An error if the round could not run at all."""


class Rounds:
    """`sources` is what `-i` takes. Bad input raises only in the first round."""

    def __init__(
        self, fleet: Fleet, request: PlayRequest, schedule: Schedule, sources: Sequence[str]
    ) -> None:
        if request.resume or request.failed:
            raise bad_request("`--every` cannot go with `resume=` or `failed=`.")
        self._fleet, self._request = fleet, request
        self._schedule, self._sources = schedule, sources
        self._gate = WaryGate(fleet.engine.gate)
        fleet.engine.gate = self._gate
        self._leases = LeaseFiles(fleet.home)
        self._playbook = ""
        what = fleet.paths.workdir, request.playbook, sources, request.limit, dict(request.vars)
        self._label = name_for(repr(what))
        self._stopped = False
        self._idle = anyio.CancelScope()

    def stop(self, reason: str, grace: float = 0.0) -> None:
        """Stop the round that is under way, and start no other."""
        self._stopped = True
        if self._fleet.runs:
            self._fleet.stop(reason, grace)
        else:
            self._idle.cancel()

    async def __aiter__(self) -> AsyncIterator[Round]:
        due, number = anyio.current_time(), 0
        while not self._stopped and number != self._schedule.rounds:
            number, ended = number + 1, None
            with anyio.CancelScope() as self._idle:
                # A late round is not made up for by a burst of others.
                due = max(due, anyio.current_time())
                await anyio.sleep_until(due)
                due += self._schedule.every
                ended = await self._round(number)
            if ended:
                yield ended
                await self._prune()

    async def _round(self, number: int) -> Round:
        fleet, started, clock = self._fleet, time.time(), time.monotonic()
        outcome: RunResult | FleetError
        try:
            if number > 1:
                # A host or a password may have been changed since the last round.
                fleet.caller.secrets = Secrets()
                load = partial(load_inventory, self._sources, fleet.paths.workdir)
                fleet.inventory = await anyio.to_thread.run_sync(load, abandon_on_cancel=True)
            for warning in fleet.inventory.warnings:
                fleet.engine.events.emit(Notice("", warning))
            outcome = await fleet.submit(self._request, self._play)
        except Exception as error:
            if number == 1:
                raise
            outcome = as_fleet_error(error)
        seconds = time.monotonic() - clock
        run, how = "", "error"
        if isinstance(outcome, RunResult):
            run, how = outcome.run, "ok" if outcome.ok else "failed"
        period = max(seconds, self._schedule.every)
        fleet.engine.events.emit(RoundEnded(run, self._playbook, how, period))
        return Round(number, started, seconds, outcome)

    async def _play(self, engine: Engine, prepared: PreparedPlay) -> RunResult:
        playbook = prepared.plan.playbook
        if prepared.plan.items is not None:
            hint = "Use `loop` to repeat steps, or play it once without --every."
            raise bad_request("every round would enter this playbook's `items` again.", hint)
        self._playbook = playbook.name
        ended = EndedSessions(engine.limbs, prepared.hosts)
        with engine.events.listening(ended.hear):
            result = await play_here(engine, prepared, partial(self._begin, prepared))
        ended.leave_to_people(engine.leases)
        self._gate.round_ended(prepared.hosts, result)
        return result

    def _begin(self, prepared: PreparedPlay, run: Run) -> None:
        run.row = run.row._replace(schedule=self._label)
        run.engine.journal.put(run.row)
        changes, rest = prepared.plan.playbook.may_change_machine, self._schedule.rest
        for host in run.hosts:
            if why := left_to_a_person(self._leases, host, rest, changes_machine=changes):
                run.host_ended(host.name, Status.YIELDED, Problem.of(why))
        if self._stopped:
            run.stop("the run was interrupted")

    async def _prune(self) -> None:
        # A failure's picture is never made again, so its cache would only fill up.
        if pictures := sys.modules.get("fleet.vision.png"):
            pictures.forget()
        if (keep := self._schedule.keep) is None:
            return
        engine = self._fleet.engine
        try:
            await anyio.to_thread.run_sync(engine.history.prune_rounds, self._label, keep)
        except FleetError as error:
            engine.events.emit(Notice("", f"old rounds could not be deleted: {error.message}"))
