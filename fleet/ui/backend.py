"""What a back end does, and keeping one for each SSH connection."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol
from weakref import WeakKeyDictionary

from fleet.inventory.host import Host
from fleet.ui.tree import Listing, Node, Window

if TYPE_CHECKING:
    from fleet.transport.ssh import Shell

Answer = Literal["done", "refused", "stale", "unsupported", "silent"]
"""`done` is only what the program claims. `stale` is an element that has gone or changed: as with
`unsupported`, nothing was done. `silent`: the program was asked, and gave no answer."""


@dataclass(frozen=True, slots=True)
class Change:
    op: str
    value: str = field(default="", repr=False)
    axis: str = "vertical"


class Backend(Protocol):
    name: str
    needs_proof: frozenset[str]
    """The operations that `fleet doctor --ui` must have proven on a machine."""

    @property
    def content_hash(self) -> str:
        """Of the code that a proof is about."""

    @property
    def closed(self) -> bool: ...

    async def windows(self) -> Listing: ...

    async def walk(self, window: Window) -> Node | None:
        """The window's tree, with no values; None if it has gone. `TIMEOUT` if it is silent."""

    async def values(self, nodes: Sequence[Node]) -> list[str | None]:
        """What each holds, or None. Only `Survey` calls it, after the secret check."""

    async def position(self, node: Node, axis: str) -> float | None:
        """How far it is scrolled, from 0 to 100."""

    async def stops(self, node: Node) -> list[float]:
        """Positions to try in turn, where an element cannot be asked to come into view."""

    async def change(self, node: Node, change: Change, sending: Callable[[], None]) -> Answer:
        """Make one change, if the element is still as it was read.

        `sending` is called just before the request leaves, and may raise to stop it.
        """

    def scratch(self, title: str) -> AbstractAsyncContextManager[None]:
        """Show a window of fleet's own, with an entry, a button and a long list."""


@dataclass(slots=True)
class _Kept:
    backend: Backend | None = None
    starting: asyncio.Lock = field(default_factory=asyncio.Lock)


# A back end has only channels of its connection, and no task, so it ends when that does.
_kept: WeakKeyDictionary[Shell, dict[str | None, _Kept]] = WeakKeyDictionary()


async def backend_for(shell: Shell, host: Host) -> Backend:
    """Raises `NOT_FOUND` while the SSH user has no desktop session."""
    kept = _kept.setdefault(shell, {}).setdefault(host.display, _Kept())
    async with kept.starting:
        if kept.backend is None or kept.backend.closed:
            kept.backend = await _start(shell, host)
        return kept.backend


async def _start(shell: Shell, host: Host) -> Backend:
    if host.ssh and host.ssh.shell != "posix":
        from fleet.ui.uia.backend import Uia

        return await Uia.start(shell)
    from fleet.ui.atspi.backend import Atspi

    return await Atspi.start(shell, host.display)
