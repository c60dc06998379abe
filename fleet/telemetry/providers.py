"""fleet's own providers, used when the application has none. They are never made global."""

from __future__ import annotations

import importlib
import logging
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import (
    ConsoleMetricExporter,
    MetricReader,
    PeriodicExportingMetricReader,
)
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from fleet.redact import safe_text
from fleet.telemetry import prometheus
from fleet.telemetry.relay import relayed
from fleet.telemetry.settings import Signal, otlp_setting, setting

_log = logging.getLogger(__name__)
_sdk_log = logging.getLogger("opentelemetry")

_LAST_EXPORT_SECONDS = 1.5
# The SDK's 2,048 would drop spans when 1,000 hosts end a step together.
_QUEUED_SPANS = 65_536
_BATCHED_SPANS = 512
_PACKAGES = {"http/protobuf": "http", "grpc": "grpc"}
_OTLP = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}
_UNDELIVERED = "not all of it reached the collector. Check OTEL_EXPORTER_OTLP_ENDPOINT."


class Providers:
    def __init__(self) -> None:
        ours = {
            "service.name": "fleet",
            "service.version": version("fleet-orchestrator"),
            "service.instance.id": str(uuid.uuid4()),
        }
        self._complaints = _Complaints()
        _sdk_log.addHandler(self._complaints)
        self._resource = Resource.create(ours).merge(OTELResourceDetector().detect())
        self._shutdowns: list[Callable[[], object]] = []

    def for_traces(self, exporters: Sequence[str]) -> TracerProvider:
        provider = TracerProvider(
            resource=self._resource, shutdown_on_exit=False, id_generator=_TraceIds()
        )
        self._shutdowns.append(provider.shutdown)
        given = setting("BSP_MAX_QUEUE_SIZE")
        queued = None if given else _QUEUED_SPANS
        # The SDK refuses a queue that is smaller than its own default batch.
        is_small = given.isdecimal() and int(given) < _BATCHED_SPANS
        batch = int(given) if is_small and not setting("BSP_MAX_EXPORT_BATCH_SIZE") else None
        for exporter in self._exporters("traces", exporters):
            provider.add_span_processor(
                BatchSpanProcessor(exporter, queued, max_export_batch_size=batch)
            )
        return provider

    def for_metrics(self, exporters: Sequence[str]) -> MeterProvider:
        readers: list[MetricReader] = [
            PeriodicExportingMetricReader(each) for each in self._exporters("metrics", exporters)
        ]
        if prometheus.is_enabled():
            readers.append(prometheus.new_reader())
        provider = MeterProvider(readers, self._resource, shutdown_on_exit=False)
        self._shutdowns.append(provider.shutdown)
        return provider

    def close(self) -> None:
        """Send what is left. The SDK's own time limits do not cover a request in flight."""
        threads = [
            threading.Thread(target=_quietly, args=(each,), name="fleet-telemetry", daemon=True)
            for each in self._shutdowns
        ]
        deadline = time.monotonic() + _LAST_EXPORT_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in threads):
            self._complaints.say(_UNDELIVERED)  # Its handler stays, to silence those threads.
        else:
            _sdk_log.removeHandler(self._complaints)

    def _exporters(self, signal: Signal, names: Sequence[str]) -> Iterator[Any]:
        for name in names:
            if name == "console":
                # Never stdout, which carries results, and JSON-RPC under `fleet mcp`.
                console = ConsoleSpanExporter if signal == "traces" else ConsoleMetricExporter
                yield console(out=sys.stderr)
            elif name != "otlp":
                variable = f"OTEL_{signal.upper()}_EXPORTER"
                self._complaints.say(f"{variable} names {name!r}. Use otlp, console or none.")
            elif exporter := self._otlp(signal):
                yield exporter

    def _otlp(self, signal: Signal) -> Any:
        protocol = otlp_setting(signal, "PROTOCOL").lower() or "http/protobuf"
        if protocol not in _PACKAGES:
            self._complaints.say(f"cannot send OTLP as {protocol!r}. Use http/protobuf or grpc.")
            return None
        module, name = _OTLP[signal]
        package = f"opentelemetry.exporter.otlp.proto.{_PACKAGES[protocol]}"
        try:
            return getattr(importlib.import_module(f"{package}.{module}"), name)()
        except ImportError:
            self._complaints.say("OTLP over gRPC needs `pip install 'fleet-orchestrator[grpc]'`.")
            return None


class _TraceIds(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        given = relayed.get().trace_id
        return int(given, 16) if given else super().generate_trace_id()


class _Complaints(logging.Handler):
    """Turns the SDK's stream of retries and tracebacks into one line for each cause."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "opentelemetry.util.re":  # It quotes the header, token and all.
            self.say("OTEL_EXPORTER_OTLP_HEADERS is malformed. Write name=value,name=value.")
        elif str(record.msg).startswith("Transient error"):
            return  # The SDK tries again, and logs an error if it gives up.
        elif ".export" in record.name or record.exc_info:
            self.say(_UNDELIVERED)
        else:
            self.say(record.getMessage())

    def say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            _log.warning("warning: telemetry: %s", safe_text(message))


def _quietly(shutdown: Callable[[], object]) -> None:
    with suppress(Exception):  # The SDK has logged it.
        shutdown()
