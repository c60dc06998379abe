"""Which trace a new run belongs to (W3C Trace Context)."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from opentelemetry.trace import SpanContext

# Section 3.2. A later version may add fields; version 00 may not.
_TRACEPARENT = re.compile(
    r"(?!ff|00-.{53})[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-.*)?"
)


class Parent(NamedTuple):
    trace_id: str
    span_id: str
    flags: str
    state: str = ""
    local: bool = False
    """Whether it is this task's current span."""

    @classmethod
    def parse(cls, traceparent: str | None, state: str = "") -> Parent | None:
        found = _TRACEPARENT.fullmatch((traceparent or "").strip())
        return cls(found[1], found[2], found[3], state) if found else None

    @classmethod
    def of(cls, span: SpanContext) -> Parent | None:
        ids = f"{span.trace_id:032x}", f"{span.span_id:016x}", f"{span.trace_flags:02x}"
        return cls(*ids, local=True) if span.is_valid else None

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self.span_id}-{self.flags}"


_joined: ContextVar[Parent | None] = ContextVar("fleet_joined", default=None)


@contextmanager
def joined(traceparent: str | None) -> Iterator[None]:
    """Runs that this task starts join that span. None, or a malformed value, changes nothing."""
    token = _joined.set(Parent.parse(traceparent) or _joined.get())
    try:
        yield
    finally:
        _joined.reset(token)


def current_parent() -> Parent | None:
    """The span that was joined, or else the current one, or else the environment's."""
    return _joined.get() or _current_span() or _inherited()


def _inherited() -> Parent | None:
    given = os.environ.get("TRACEPARENT")
    return Parent.parse(given, os.environ.get("TRACESTATE", "")) if given else None


def _current_span() -> Parent | None:
    trace = sys.modules.get("opentelemetry.trace")
    return Parent.of(trace.get_current_span().get_span_context()) if trace else None
