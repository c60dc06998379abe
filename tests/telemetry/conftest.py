import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from fleet.telemetry import prometheus
from tests.telemetry.backends import Collector, serving


@pytest.fixture(autouse=True)
def no_telemetry_yet(monkeypatch):
    monkeypatch.delenv("TRACEPARENT", raising=False)
    monkeypatch.setattr(prometheus, "_enabled", False)


@pytest.fixture
def collector(monkeypatch):
    collector = Collector()
    with serving(collector) as url:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        yield collector


class Application:
    """A program with providers of its own."""

    def __init__(self):
        self._spans, self._reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracers = TracerProvider(shutdown_on_exit=False)
        self.tracers.add_span_processor(SimpleSpanProcessor(self._spans))
        self.meters = MeterProvider([self._reader], shutdown_on_exit=False)

    def spans(self, name=""):
        return [span for span in self._spans.get_finished_spans() if span.name.startswith(name)]

    def points(self):
        [resource] = self._reader.get_metrics_data().resource_metrics
        found = (metric for scope in resource.scope_metrics for metric in scope.metrics)
        return {metric.name: metric.data.data_points for metric in found}


@pytest.fixture
def application(monkeypatch):
    # The real setters work only once in a process.
    application = Application()
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: application.tracers)
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: application.meters)
    return application
