"""One engine's telemetry: listens to its events, if anyone wants traces or metrics."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

import anyio

from fleet.events import Event, Events, Listener
from fleet.redact import safe_text
from fleet.telemetry import prometheus
from fleet.telemetry.parent import Parent, current_parent
from fleet.telemetry.relay import relayed
from fleet.telemetry.settings import Signal, applications_provider, exporters_for
from fleet.telemetry.sources import FactsOf, LimbsView

if TYPE_CHECKING:
    from fleet.telemetry.providers import Providers
    from fleet.telemetry.spans import Spans

_log = logging.getLogger(__name__)


class Telemetry:
    def __init__(self, events: Events, limbs: LimbsView, facts_of: FactsOf) -> None:
        self._attached = ExitStack()
        self._own: Providers | None = None
        self._spans: Spans | None = None
        self._events, self._facts_of = events, facts_of
        for attach in (self._attach_spans, partial(self._attach_metrics, limbs)):
            try:
                attach()
            except Exception as error:
                # The SDK may raise any exception for a bad variable. That must stop neither a
                # run nor the other signal.
                reason = safe_text(str(error))
                _log.warning("warning: telemetry: check the OTEL_* variables: %s", reason)

    def span_of(self, run: str) -> Parent | None:
        """The span of a running run. Without tracing, it is the span that the run would join."""
        return self._spans.of(run) if self._spans else current_parent()

    async def aclose(self) -> None:
        if self._own:
            await anyio.to_thread.run_sync(self._own.close)
        self._attached.close()

    def _attach_spans(self) -> None:
        provider = applications_provider("traces")
        if not provider and (exporters := exporters_for("traces")):
            provider = self._providers().for_traces(exporters)
        if provider:
            from fleet.telemetry.spans import Spans

            self._spans = Spans(provider, self._facts_of)
            self._listen("traces", self._spans.hear)

    def _attach_metrics(self, limbs: LimbsView) -> None:
        theirs = applications_provider("metrics")
        exporters = [] if theirs else exporters_for("metrics")
        wanted = exporters or prometheus.is_enabled()
        ours = self._providers().for_metrics(exporters) if wanted else None
        for provider in filter(None, (theirs, ours)):
            from fleet.telemetry.instruments import instruments_of
            from fleet.telemetry.metrics import Metrics

            instruments = instruments_of(provider)
            self._attached.enter_context(instruments.observing(limbs))
            self._listen("metrics", Metrics(instruments, self._facts_of).hear)

    def _listen(self, signal: Signal, listener: Listener) -> None:
        def hear(event: Event) -> None:
            if signal not in relayed.get().exported:
                listener(event)

        self._attached.enter_context(self._events.listening(hear))

    def _providers(self) -> Providers:
        from fleet.telemetry.providers import Providers

        self._own = self._own or Providers()
        return self._own
