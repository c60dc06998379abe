"""The metrics' names, units and buckets, and the values that are read when they are collected."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import product

from opentelemetry.metrics import CallbackOptions, Histogram, Meter, MeterProvider, Observation

from fleet.redact import safe_text
from fleet.telemetry.sources import LimbsView

MOST_VALUES = 200
"""The most values that one label may have. An agent could make up names without end."""
OTHER = "(other)"

_LONGEST_VALUE = 120
_ACTION_BUCKETS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_MEASURE_BUCKETS = (0.5, 1, 2.5, 5, 10, 15, 20, 30, 45, 60, 120, 300)
_STATES = ("connecting", "connected", "lost", "failed", "closed")

_Series = dict[tuple[str, ...], float]
"""A gauge's values, by the values of its labels."""


class Instruments:
    def __init__(self, provider: MeterProvider) -> None:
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
        gauge("fleet.limbs", [self._limbs_by_state], "{limb}", "Limbs now held.")
        total("fleet.received", [self._bytes], "By", "Bytes received from machines.")

        kept = partial(_playbook_gauge, meter)
        self.last_success = kept("last_success", "s", "Unix time of the last success.")
        self.period = kept("period", "s", "Time between two rounds.")
        self.last_run = kept("last_run", "s", "Unix time the last run ended.", "group")
        self.hosts = kept("hosts", "{host}", "Hosts of the last run.", "group", "status")
        self.looks = kept("looks", "{host}", "Hosts with each saved look.", "group", "look")
        self.statistics = kept(
            "measure", "s", "Each `measure` in the last run.", "group", "measure", "statistic"
        )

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

    def _limbs_by_state(self, options: CallbackOptions) -> list[Observation]:
        with self._collecting:
            counts = Counter((limb.protocol, limb.state) for each in self._limbs for limb in each)
            self._protocols.update(protocol for protocol, _ in counts)
            self._protocols.update(self._received())
            return [
                Observation(counts[name, state], {"network.protocol.name": name, "state": state})
                for name, state in product(self._protocols, _STATES)
            ]

    def _received(self) -> Counter[str]:
        now = self._bytes_of_closed.copy()
        for limbs in self._limbs:
            now.update(limbs.bytes_received())
        # The sum misses a limb while it closes, and a counter must never fall.
        self._most_bytes |= now
        return self._most_bytes

    def _bytes(self, options: CallbackOptions) -> list[Observation]:
        with self._collecting:
            received = self._received().items()
            return [Observation(count, {"network.protocol.name": name}) for name, count in received]


def _playbook_gauge(meter: Meter, name: str, unit: str, about: str, *labels: str) -> _Series:
    """A gauge whose first label is `playbook`. The SDK's own would report each value only once."""
    series: _Series = {}

    def observe(options: CallbackOptions) -> Iterator[Observation]:
        # This runs on the SDK's thread, so it reads a copy of what the event loop may change.
        for key, value in series.copy().items():
            yield Observation(value, dict(zip(("playbook", *labels), key, strict=True)))

    meter.create_observable_gauge(f"fleet.playbook.{name}", [observe], unit, about)
    return series


@lru_cache(maxsize=8)
def instruments_of(provider: MeterProvider) -> Instruments:
    """Engines share a provider's instruments, because a meter keeps only the first callback."""
    return Instruments(provider)
