"""Waiting for a condition, never for a length of time."""

import inspect
import time

import anyio

_PAUSE = 0.02


def until(predicate, timeout=20):
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        assert time.monotonic() < deadline, _gave_up(predicate, value, timeout)
        time.sleep(_PAUSE)
    return value


async def eventually(predicate, timeout=20):
    """As `until`, with the event loop running. The predicate may be async."""
    deadline = time.monotonic() + timeout
    while True:
        value = predicate()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        assert time.monotonic() < deadline, _gave_up(predicate, value, timeout)
        await anyio.sleep(_PAUSE)


def _gave_up(predicate, value, timeout):
    return f"{getattr(predicate, '__qualname__', predicate)} was still {value!r} after {timeout} s"
