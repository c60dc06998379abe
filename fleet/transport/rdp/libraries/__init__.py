"""All contact with aardwolf and asyauth. What they raise leaves here as a `FleetError`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fleet.errors import FleetError
from fleet.transport.rdp.wire import malformed


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """These libraries raise anything at bad bytes, and may quote a token as they do."""
    try:
        yield
    except FleetError:
        raise
    except Exception:
        raise malformed(f"{what} that cannot be read") from None
