"""Events as spans: a run holds hosts, a host holds steps, and a step holds its connects."""

from __future__ import annotations

import os
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from opentelemetry import trace
from opentelemetry.context import Context, get_current
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from fleet import events
from fleet.redact import safe_text
from fleet.results import HostResult, ItemResult, Problem, RunResult, Status
from fleet.telemetry.parent import Parent, current_parent
from fleet.telemetry.sources import FactsOf, RunFacts

_Attributes = dict[str, Any]


@dataclass(slots=True)
class _Trace:
    span: Span
    facts: RunFacts
    report: str
    """The address of the run's report. It is empty if `FLEET_REPORT_URL` is not set."""
    hosts: dict[str, list[Span]] = field(default_factory=dict)
    """A host's span, then its open steps: an interrupt's step begins inside another."""


class Spans:
    def __init__(self, provider: trace.TracerProvider, facts_of: FactsOf) -> None:
        self._tracer = provider.get_tracer("fleet")
        self._facts_of = facts_of
        self._traces: dict[str, _Trace] = {}

    def of(self, run: str) -> Parent | None:
        found = self._traces.get(run)
        return Parent.of(found.span.get_span_context()) if found else None

    def hear(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted):
            self._run_started(event)
        elif (run := self._trace_for(event)) is None:
            return
        elif isinstance(event, events.RunEnded):
            self._run_ended(self._traces.pop(event.run), event.result)
        elif isinstance(event, events.Notice):
            run.span.add_event("fleet.notice", _clean({"fleet.message": event.message}))
        elif run.facts.relayed:
            return
        elif isinstance(event, events.HostStarted):
            self._host_started(run, event.host, {"network.protocol.name": event.protocol})
        elif isinstance(event, events.HostEnded):
            self._host_ended(run, event.host, event.result)
        elif isinstance(event, events.HostEvent) and event.host in run.hosts:
            self._on_host(event, run)

    def _trace_for(self, event: events.Event) -> _Trace | None:
        if event.run or not isinstance(event, events.HostEvent):
            return self._traces.get(event.run)
        # A lease event may name no run. It then belongs to the run that is on that host.
        return next((each for each in self._traces.values() if event.host in each.hosts), None)

    def _run_started(self, event: events.RunStarted) -> None:
        facts = self._facts_of(event.run)
        playbook = None if event.kind == "action" else event.name
        attributes = {
            "fleet.run.id": event.run,
            "fleet.run.kind": event.kind,
            "fleet.run.name": event.name,
            "fleet.run.pattern": event.pattern,
            "fleet.run.hosts": len(event.hosts),
            "fleet.playbook": playbook,
            "fleet.surface": facts.surface,
            "user.name": facts.caller,
        }
        # A shard's steps are in the report of the cluster's run.
        reported = event.run.rsplit(".", 2)[0] if event.kind == "shard" else event.run
        report = os.environ.get("FLEET_REPORT_URL", "").strip().replace("{run}", quote(reported))
        attributes["fleet.report.url"] = report or None
        name = safe_text(f"run {playbook}") if playbook else "run"
        span = self._tracer.start_span(
            name, _context(current_parent()), attributes=_clean(attributes)
        )
        self._traces[event.run] = _Trace(span, facts, report)

    def _run_ended(self, run: _Trace, result: RunResult) -> None:
        for status, count in result.summary.items():
            run.span.set_attribute(f"fleet.run.{status}", count)
        if not result.ok:
            parts: list[HostResult | ItemResult] = [*result.hosts.values(), *result.items.values()]
            # Hosts are skipped because of others, so they are never the cause.
            tried = [part for part in parts if part.status is not Status.SKIPPED]
            codes = Counter(part.error.code.value for part in tried if part.error)
            run.span.set_attribute(
                "error.type", max(codes, key=codes.__getitem__, default="STOPPED")
            )
            told = ", ".join(f"{count} {status}" for status, count in result.summary.items())
            run.span.set_status(StatusCode.ERROR, told)
        run.span.end()

    def _host_started(self, run: _Trace, host: str, more: _Attributes) -> None:
        groups = [safe_text(each) for each in run.facts.groups.get(host, ())]
        attributes = {"fleet.host": host, "fleet.host.groups": groups or None, **more}
        attributes |= _link(run, host)
        run.hosts[host] = [self._child(run.span, "host", attributes)]

    def _host_ended(self, run: _Trace, host: str, result: HostResult) -> None:
        if host in run.facts.carried_over:
            return
        if host not in run.hosts:
            self._host_started(run, host, {})
        span, *steps = run.hosts.pop(host)
        for step in steps:
            step.end()
        _end(span, result.status, result.error)

    def _on_host(self, event: events.HostEvent, run: _Trace) -> None:
        stack = run.hosts[event.host]
        if isinstance(event, events.StepStarted):
            step = {
                "fleet.host": event.host,
                "fleet.step": event.name,
                "fleet.action": event.action,
            }
            stack.append(self._child(stack[-1], f"step {event.action}", step))
        elif isinstance(event, events.StepEnded) and len(stack) > 1:
            result, span = event.result, stack.pop()
            span.set_attribute("fleet.verified", result.verified)
            span.set_attributes(_clean(_link(run, event.host, result.started)))
            if isinstance(exit_code := result.data.get("exit_code"), int):
                span.set_attribute("process.exit.code", exit_code)
            _end(span, result.status, result.error)
        elif isinstance(event, events.ConnectEnded):
            self._connected(event, stack[-1])
        elif isinstance(event, events.LogonTimed):
            self._logged_on(event, stack[0])
        elif noted := _as_span_event(event):
            name, attributes = noted
            span = stack[-1] if isinstance(event, events.FenceRefused) else stack[0]
            span.add_event(name, _clean(attributes))

    def _connected(self, event: events.ConnectEnded, parent: Span) -> None:
        attributes = {
            "fleet.host": event.host,
            "network.protocol.name": event.protocol,
            "network.transport": "tcp",
            "server.address": event.address,
            "server.port": event.port,
        }
        name, began = f"connect {event.protocol}", time.time_ns() - int(event.seconds * 1e9)
        span = self._child(parent, name, attributes, kind=SpanKind.CLIENT, start_time=began)
        _end(span, Status.of(event.error.code) if event.error else Status.OK, event.error)

    def _logged_on(self, event: events.LogonTimed, host: Span) -> None:
        attributes = {"fleet.host": event.host, "fleet.measure": event.measure}
        phases = [(name, int(began * 1e9), int(ended * 1e9)) for name, began, ended in event.phases]
        logon = self._child(host, "logon", attributes, start_time=phases[0][1])
        if event.new_session is not None:
            logon.set_attribute("fleet.session.new", event.new_session)
        if event.failed:
            logon.set_status(StatusCode.ERROR, f"it timed out in the phase {phases[-1][0]}")
        for name, began, ended in phases:
            self._child(logon, f"logon {name}", attributes, start_time=began).end(ended)
        logon.end(phases[-1][2])

    def _child(self, parent: Span, name: str, attributes: _Attributes, **options: Any) -> Span:
        context = trace.set_span_in_context(parent)
        return self._tracer.start_span(name, context, attributes=_clean(attributes), **options)


def _link(run: _Trace, host: str, step_started: float | None = None) -> _Attributes:
    """Where the report shows a host, or one of its steps."""
    anchor = f"#host={quote(safe_text(host), safe='')}"
    anchor += f"&at={step_started:.3f}" if step_started else ""
    url = run.report + anchor if run.report else None
    return {"fleet.report.anchor": anchor, "fleet.report.url": url}


def _as_span_event(event: events.HostEvent) -> tuple[str, _Attributes] | None:
    match event:
        case events.LeaseChanged(change=change, holder=holder, token=token):
            return f"fleet.lease.{change}", {
                "fleet.lease.holder": holder,
                "fleet.lease.token": token,
            }
        case events.TakenOver(how=how):
            return "fleet.takeover", {"fleet.message": how}
        case events.FenceRefused(error=error):
            refusal = {"error.type": error.code.value, "fleet.message": error.message}
            return "fleet.fence.refused", refusal
        case events.Measured(name=name, seconds=seconds):
            return "fleet.measure", {"fleet.measure": name, "fleet.measure.seconds": seconds}
    return None


def _context(parent: Parent | None) -> Context | None:
    if parent is None or parent.local:
        return None
    headers = {"traceparent": parent.traceparent, "tracestate": parent.state}
    return TraceContextTextMapPropagator().extract(headers, get_current())


def _end(span: Span, status: Status, error: Problem | None) -> None:
    span.set_attribute("fleet.status", status.value)
    if error and status is not Status.SKIPPED:
        span.set_attribute("error.type", error.code.value)
        span.set_status(StatusCode.ERROR, safe_text(error.message))
    span.end()


def _clean(attributes: _Attributes) -> _Attributes:
    return {
        name: safe_text(value) if isinstance(value, str) else value
        for name, value in attributes.items()
        if value is not None
    }
