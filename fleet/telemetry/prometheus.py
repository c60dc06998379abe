"""The metrics as a page that Prometheus scrapes."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.sdk.metrics.export import MetricReader
    from prometheus_client import CollectorRegistry

_enabled = False
_scraping = threading.Lock()
_registry: CollectorRegistry | None = None


def enable() -> None:
    """Call it before a `Fleet` opens. `exposition` then shows that Fleet's metrics."""
    global _enabled
    _enabled = True


def is_enabled() -> bool:
    return _enabled


def exposition() -> tuple[bytes, str]:
    """The body and the content type of `/metrics`."""
    from prometheus_client import generate_latest

    with _scraping:  # Two scrapes at once would share the exporter's one queue.
        body = generate_latest(_registry) if _registry else b""
    return body, "text/plain; version=0.0.4; charset=utf-8"


def new_reader() -> MetricReader:
    from opentelemetry.exporter.prometheus import PrometheusMetricReader
    from prometheus_client import CollectorRegistry

    global _registry
    _registry = CollectorRegistry()
    # As with OTLP, each process has series of its own, so that no counter ever falls.
    return PrometheusMetricReader(
        scope_info_enabled=False,
        resource_attribute_filter=lambda name: name == "service.instance.id",
        registry=_registry,
    )
