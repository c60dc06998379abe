"""Traces and metrics of runs, for OpenTelemetry. Nothing here loads it until it is wanted."""

from fleet.telemetry import prometheus
from fleet.telemetry.parent import joined
from fleet.telemetry.telemetry import Telemetry

__all__ = ["Telemetry", "joined", "prometheus"]
