"""What all runs in a process share: the state folder, the limbs and the events."""

from __future__ import annotations

import asyncio
import gc
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import anyio

from fleet.events import Events
from fleet.inventory.host import Host
from fleet.limb.caller import Caller
from fleet.limb.connector import Connector
from fleet.limb.gate import Gate, LocalGate
from fleet.limb.lease import Leases
from fleet.limb.pool import Limbs
from fleet.results import HostResult
from fleet.store.history import History
from fleet.store.journal import Journal
from fleet.store.leases import LeaseFiles
from fleet.store.pins import Pins
from fleet.store.presence import Presence
from fleet.store.refusals import Refusals
from fleet.store.remembered import Remembered
from fleet.telemetry import Telemetry
from fleet.telemetry.sources import RunFacts
from fleet.transport.tcp import allow_descriptors

_FILES_WANTED = 65_536
_DEFAULT_THRESHOLDS = (700, 2000)
_YOUNG_OBJECTS = 50_000


class ActiveRun(Protocol):
    """What others may use of a `Run` while it is under way."""

    caller: Caller
    hosts: Sequence[Host]
    ended: dict[str, HostResult]
    relayed: bool

    def stop(self, reason: str, grace: float = 0.0) -> None: ...


class Engine:
    """The services that runs use. Create it inside a running event loop, and `aclose` it."""

    def __init__(self, home: Path) -> None:
        allow_descriptors(_FILES_WANTED)
        _collect_less_often()
        self.home = home
        self.events = Events()
        self.presence = Presence(home)
        self.journal = Journal(home)
        self.history = History(home)
        self.leases = Leases(LeaseFiles(home), self.presence)
        self.gate: Gate = LocalGate(Refusals(home), self.leases)
        self.limbs = Limbs(Connector(Pins(home), Remembered(home)), self.leases, self.events)
        self.runs: dict[str, ActiveRun] = {}
        self._telemetry = Telemetry(self.events, self.limbs, self._facts_of)
        # Not a task group, which would wrap whatever a user's `async with` block raises.
        self._tending = asyncio.create_task(self.limbs.tend(), name="fleet-tending")

    def trace_id_of(self, run: str) -> str | None:
        """The id of the trace of a run that is under way, if it is traced."""
        span = self._telemetry.span_of(run)
        return span.trace_id if span else None

    def traceparent_of(self, run: str) -> str | None:
        """Another process passes this to `telemetry.joined` to add its spans to the run's."""
        span = self._telemetry.span_of(run)
        return span.traceparent if span else None

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await self.limbs.aclose()
            self._tending.cancel()
            with suppress(asyncio.CancelledError):
                await self._tending
            await self.journal.aclose()
            self.presence.close()
            await self._telemetry.aclose()

    def _facts_of(self, run_id: str) -> RunFacts:
        run = self.runs[run_id]
        groups = {host.name: host.groups for host in run.hosts}
        caller = run.caller
        return RunFacts(caller.name, caller.surface, groups, frozenset(run.ended), run.relayed)


def _collect_less_often() -> None:
    """A fan-out makes many objects and few cycles. At Python's default, collecting took a quarter
    of its time. A threshold that the application has chosen is left alone."""
    young, *older = gc.get_threshold()
    if young in _DEFAULT_THRESHOLDS:
        gc.set_threshold(_YOUNG_OBJECTS, *older)
