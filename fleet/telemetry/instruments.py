"""The metrics' names, units and buckets, and the values that are read when they are collected."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

from opentelemetry.metrics import CallbackOptions, Histogram, MeterProvider, Observation

from fleet.redact import safe_text
from fleet.telemetry.sources import LimbsView

MOST_VALUES = 200
"""The most values that one label may have. An agent could make up names without end."""
OTHER = "(other)"

_LONGEST_VALUE = 120
_ACTION_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_MEASURE_BUCKETS = (0.5, 1, 2.5, 5, 10, 15, 20, 30, 45, 60, 120, 300)
_STATES = ("connecting", "connected", "lost", "failed", "closed")

_Readings = Iterable[tuple[float, dict[str, str]]]


@dataclass(frozen=True, slots=True)
class LastRun:
    """The outcome of a playbook's last run on one group."""

    ended: float
    hosts: dict[str, int]
    """The number of hosts with each status, even if it is 0."""
    measures: dict[tuple[str, str], float]
    """By name and statistic, from the last run that took each."""
    looks: dict[str, int]
    """The number of hosts with each saved look, if the playbook compares screens with them."""


class Instruments:
    def __init__(self, provider: MeterProvider) -> None:
        self.last_runs: dict[tuple[str, str], LastRun] = {}
        """By playbook and group."""
        self.last_successes: dict[str, float] = {}
        self.periods: dict[str, float] = {}
        self._values: dict[str, dict[str, str]] = {}
        self._limbs: list[LimbsView] = []
        self._protocols: set[str] = set()
        self._bytes_of_closed: Counter[str] = Counter()
        self._most_bytes: Counter[str] = Counter()
        self._collecting = threading.Lock()
        meter = provider.get_meter("fleet")

        def seconds(name: str, about: str, buckets: tuple[float, ...]) -> Histogram:
            return meter.create_histogram(
                name, "s", about, explicit_bucket_boundaries_advisory=buckets
            )

        self.actions = seconds("fleet.action.duration", "Time an action took.", _ACTION_BUCKETS)
        self.connects = seconds("fleet.connect.duration", "Time a connect took.", _ACTION_BUCKETS)
        self.measures = seconds("fleet.measure.duration", "Each `measure`.", _MEASURE_BUCKETS)
        counter = meter.create_counter
        self.action_outcomes = counter("fleet.action.outcomes", "{action}", "Actions that ended.")
        self.host_outcomes = counter("fleet.host.outcomes", "{host}", "Hosts that ended a run.")
        self.refusals = counter("fleet.fence.refusals", "{refusal}", "Inputs the fence stopped.")
        self.rounds = counter("fleet.rounds", "{round}", "Rounds of `fleet play --every`.")
        self.takeovers = counter("fleet.takeovers", "{takeover}", "Times a person took a machine.")

        gauge, total = meter.create_observable_gauge, meter.create_observable_counter
        for create, name, unit, about, read in (
            (gauge, "limbs", "{limb}", "Limbs now held.", self._limbs_by_state),
            (total, "received", "By", "Bytes received from machines.", self._bytes),
            (
                gauge,
                "playbook.last_success",
                "s",
                "Unix time of the last success.",
                self._successes,
            ),
            (gauge, "playbook.last_run", "s", "Unix time the last run ended.", self._endings),
            (gauge, "playbook.period", "s", "Time between two rounds.", self._periods),
            (gauge, "playbook.hosts", "{host}", "Hosts of the last run.", self._hosts),
            (gauge, "playbook.measure", "s", "Each `measure` in the last run.", self._statistics),
            (gauge, "playbook.looks", "{host}", "Hosts with each saved look.", self._looks),
        ):
            create(f"fleet.{name}", [self._callback(read)], unit, about)

    def bounded(self, label: str, text: str) -> str:
        """Turn a user's text into a label's value, with a limit on the number of values."""
        values = self._values.setdefault(label, {})
        if text not in values and len(values) < MOST_VALUES:
            values[text] = safe_text(text)[:_LONGEST_VALUE]
        return values.get(text, OTHER)

    @contextmanager
    def observing(self, limbs: LimbsView) -> Iterator[None]:
        self._limbs.append(limbs)
        try:
            yield
        finally:
            with self._collecting:
                self._limbs.remove(limbs)
                self._bytes_of_closed.update(limbs.bytes_received())

    def _callback(
        self, read: Callable[[], _Readings]
    ) -> Callable[[CallbackOptions], list[Observation]]:
        # These run on the SDK's thread, so each reads a copy of what the event loop may change.
        def observe(options: CallbackOptions) -> list[Observation]:
            with self._collecting:
                return [Observation(value, labels) for value, labels in read()]

        return observe

    def _limbs_by_state(self) -> _Readings:
        counts = Counter((limb.protocol, limb.state) for each in self._limbs for limb in each)
        self._protocols.update(protocol for protocol, _ in counts)
        self._protocols.update(self._received())
        for protocol in self._protocols:
            for state in _STATES:
                yield counts[protocol, state], {"network.protocol.name": protocol, "state": state}

    def _received(self) -> Counter[str]:
        now = self._bytes_of_closed.copy()
        for limbs in self._limbs:
            now.update(limbs.bytes_received())
        # The sum misses a limb while it closes, and a counter must never fall.
        self._most_bytes |= now
        return self._most_bytes

    def _bytes(self) -> _Readings:
        for protocol, count in self._received().items():
            yield count, {"network.protocol.name": protocol}

    def _successes(self) -> _Readings:
        for playbook, ended in self.last_successes.copy().items():
            yield ended, {"playbook": playbook}

    def _periods(self) -> _Readings:
        return ((seconds, {"playbook": name}) for name, seconds in self.periods.copy().items())

    def _each_last_run(self) -> Iterator[tuple[LastRun, dict[str, str]]]:
        for (playbook, group), run in self.last_runs.copy().items():
            yield run, {"playbook": playbook, "group": group}

    def _endings(self) -> _Readings:
        return ((run.ended, labels) for run, labels in self._each_last_run())

    def _hosts(self) -> _Readings:
        for run, labels in self._each_last_run():
            for status, count in run.hosts.items():
                yield count, {**labels, "status": status}

    def _looks(self) -> _Readings:
        for run, labels in self._each_last_run():
            for look, count in run.looks.items():
                yield count, {**labels, "look": look}

    def _statistics(self) -> _Readings:
        for run, labels in self._each_last_run():
            for (name, statistic), seconds in run.measures.items():
                yield seconds, {**labels, "measure": name, "statistic": statistic}


@lru_cache(maxsize=8)
def instruments_of(provider: MeterProvider) -> Instruments:
    """Engines share a provider's instruments, because a meter keeps only the first callback."""
    return Instruments(provider)
