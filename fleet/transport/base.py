"""What a limb gives a transport, and what it gets back.

Each transport package has an async `connect`. It has no deadline of its own: the limb cancels
it, and it must then leave nothing open. It raises only `FleetError`: `UNREACHABLE`,
`WRONG_PROTOCOL`, `UNTRUSTED` or `AUTH_FAILED` for the machine, `BAD_REQUEST` for the settings.
"""

from __future__ import annotations

import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Literal, Protocol

if TYPE_CHECKING:
    from fleet.errors import FleetError
    from fleet.inventory.host import Endpoint
    from fleet.redact import Secret
    from fleet.transport.inputs import Input
    from fleet.transport.trust import Trust

Dialer = Callable[[str, int], Awaitable[socket.socket]]
"""Gives a connected, non-blocking socket to an address and port, direct or through a tunnel."""

Stage = Literal["name", "tcp", "protocol", "tls", "trust", "sign-in", "picture"]


@dataclass(slots=True)
class Attempt:
    """One try of an account's password. Raising `AUTH_FAILED` inside it counts as a refusal."""

    accepted: bool = False
    """Set when the server has said that the password is right."""


@asynccontextmanager
async def _ungated() -> AsyncIterator[Attempt]:
    yield Attempt()


@dataclass(frozen=True, slots=True)
class Route:
    """Everything needed to reach one endpoint and sign in."""

    endpoint: Endpoint
    dial: Dialer
    trust: Trust
    password: Secret | None = None
    passphrase: Secret | None = None
    sign_in: Callable[[], AbstractAsyncContextManager[Attempt]] = _ungated
    """The credential gate. Entered around the exchange of an account's password and nothing
    else: not for SSH keys or plain VNC passwords. May raise `AUTH_HALTED`."""
    entering: Callable[[Stage], None] = lambda stage: None
    """Told each stage as it begins, so that a failure can be placed."""


class Signal(StrEnum):
    LIVE = "live"
    ABSENT = "absent"
    UNKNOWN = "unknown"


@dataclass(slots=True)
class Signals:
    """What this server has shown that it can tell us."""

    takeover: Signal = Signal.UNKNOWN
    clipboard: Signal = Signal.UNKNOWN
    resize: Signal = Signal.UNKNOWN
    lock_keys: Signal = Signal.UNKNOWN


Ending = Literal["dropped", "logoff", "displaced"]
"""Why a link ended: the network or server, the session's end, or another logon."""


class Watcher(Protocol):
    """Hears what a desktop connection notices. Called on the event loop; never raises."""

    def pointer_moved(self) -> None:
        """The pointer moved, and not through this connection."""

    def received(self, count: int) -> None:
        """So many bytes arrived."""

    def lost(self, ending: Ending, error: FleetError) -> None:
        """The link ended after `connect` returned, and not by `aclose`. Called at most once."""


class Desktop(Protocol):
    """A live VNC or RDP connection, from `connect(route, canvas, watcher)`.

    `connect` returns once the first picture is committed to the canvas, and keeps it current.
    """

    signals: Signals

    @property
    def paints_pointer(self) -> bool:
        """Whether the pointer's image may be in the picture. Up to date before each commit."""

    def check(self, inputs: Sequence[Input]) -> list[str]:
        """Raise `NOT_EXPRESSIBLE` unless all of it can be sent. Gives warnings for the result."""

    def send(self, inputs: Sequence[Input]) -> None:
        """Put checked input on the wire now, in one write. Raises `LIMB_GONE` if nothing went."""

    async def sync(self) -> None:
        """Wait until the server has read all that was sent, or `LIMB_GONE`.

        Where the protocol has no round trip, until it has left this process.
        """

    def idle(self) -> None:
        """Nobody is watching: ask for few updates, until `refresh`."""

    async def refresh(self, *, doubt: bool = False) -> None:
        """Ask for every update again. After `idle`, returns once the canvas has caught up.

        With `doubt`, also makes the server show that its silence is not a stalled link.
        """

    async def get_clipboard(self) -> str | None:
        """The remote clipboard's text, or None if the server has not told it."""

    async def offer_clipboard(self, text: str) -> None:
        """Set the remote clipboard, or raise `NOT_EXPRESSIBLE`. Writes before its first await."""

    async def aclose(self) -> None:
        """Send what is buffered, disconnect and end every task, in bounded time. Never raises."""
