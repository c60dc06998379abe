"""The contract between a limb and a transport.

A transport is a module with an async `connect`: `connect(route, canvas, watcher)` returns a
`Desktop`, and `connect(route)` returns a `Shell`. It sets no deadline. The limb cancels it, and it
must then leave nothing open. It raises `FleetError`: `UNREACHABLE`, `WRONG_PROTOCOL`, `UNTRUSTED`
or `AUTH_FAILED` if the machine is at fault, and `BAD_REQUEST` if the settings are.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from socket import socket
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from fleet.errors import Code, FleetError
from fleet.inventory.host import Endpoint, SecretRef
from fleet.inventory.secrets import Secrets
from fleet.redact import Secret
from fleet.store.remembered import Remembered
from fleet.transport.inputs import Input

if TYPE_CHECKING:
    from fleet.transport.trust import Trust  # It imports ssl, which is slow to load.

Dialer = Callable[[str, int], Awaitable[socket]]
"""Connects to an address and a port, and returns a non-blocking socket."""

Stage = Literal["name", "tcp", "protocol", "tls", "trust", "sign-in", "picture", "forwarding"]


@contextmanager
def on_failure(close: Callable[[], object]) -> Iterator[None]:
    """Call `close` if the block raises or is cancelled, so that nothing is left half open."""
    try:
        yield
    except BaseException:
        close()
        raise


@dataclass(slots=True)
class Attempt:
    """One try of an account's password. Any error inside it counts against that password."""

    accepted: bool = False
    """Set when the server has said that the password is right."""


class PasswordNotChecked(FleetError):
    """A sign-in ended, and it is certain that nothing judged the password. This does not count."""


@asynccontextmanager
async def _ungated() -> AsyncIterator[Attempt]:
    yield Attempt()


@dataclass(frozen=True, slots=True)
class Route:
    """Everything needed to reach one endpoint and sign in."""

    endpoint: Endpoint
    dial: Dialer
    """Connects through all the hops on the way to the endpoint (see `hops.py`)."""
    trust: Trust
    password: Secret | None = None
    passphrase: Secret | None = None
    sign_in: Callable[[], AbstractAsyncContextManager[Attempt]] = _ungated
    """The credential gate, which keeps a wrong password from locking an account. Enter it while
    the server checks an account's password, not a key or VNC password. May raise `AUTH_HALTED`."""
    entering: Callable[[Stage], None] = lambda stage: None
    """Call it as each stage begins, so that an error can name the stage that failed.
    The default time limit starts again at each call."""
    resolve: Callable[[SecretRef], Awaitable[Secret]] = field(
        default_factory=lambda: Secrets().resolve
    )
    """Fetches the endpoint's other secrets, such as a header or a token."""
    heard: Callable[[], None] = lambda: None
    """The limb calls this whenever a desktop's `Watcher` is told of bytes during `connect`."""
    be_patient: Callable[[], None] = lambda: None
    """Lengthens the default time limit, until the next `tcp` stage, for a step that is slow by
    nature. Never call it inside `sign_in`, where other hosts wait."""
    remembered: Remembered | None = None
    """For what must outlast the connection, such as a licence."""


class Signal(StrEnum):
    LIVE = "live"
    ABSENT = "absent"
    UNKNOWN = "unknown"


@dataclass(slots=True)
class Signals:
    """Which events this server is known to report, and which it is known not to."""

    takeover: Signal = Signal.UNKNOWN
    clipboard: Signal = Signal.UNKNOWN
    resize: Signal = Signal.UNKNOWN
    lock_keys: Signal = Signal.UNKNOWN


Ending = Literal["dropped", "logoff", "displaced"]
"""Why a connection ended: it broke, the session ended, or another logon took the session."""


class Watcher(Protocol):
    """A desktop transport reports to this, on the event loop. Its methods never raise."""

    def pointer_moved(self) -> None:
        """Someone else moved the pointer."""

    def received(self, count: int) -> None:
        """`count` bytes arrived from the server."""

    def lost(self, ending: Ending, error: FleetError) -> None:
        """The open connection ended without a call to `aclose`. Call this at most once."""


class Desktop(Protocol):
    """An open connection to a screen, from `connect(route, canvas, watcher)`.

    `connect` returns once the first picture is committed to the canvas, and keeps it current.
    """

    signals: Signals

    @property
    def paints_pointer(self) -> bool:
        """Whether the pointer's image may be in the picture. Up to date before each commit."""

    def check(self, inputs: Sequence[Input]) -> list[str]:
        """Raise `NOT_EXPRESSIBLE` unless all the input can be sent. Return any warnings."""

    def send(self, inputs: Sequence[Input]) -> None:
        """Write checked input to the socket now, in one piece. `LIMB_GONE` means none was sent."""

    async def sync(self) -> bool | None:
        """Wait until the server has read all that was sent, or raise `LIMB_GONE`.

        If the server cannot confirm that, return False once the bytes have left this process.
        """

    def idle(self) -> None:
        """Ask for fewer updates until the next `refresh`, because nobody is watching."""

    async def refresh(self, *, doubt: bool = False) -> None:
        """Ask for every update again. If the canvas is behind, wait until it has caught up.

        With `doubt`, also wait for an answer, to tell a still screen from a stalled connection.
        """

    async def get_clipboard(self) -> str | None:
        """Return the remote clipboard's text, or None if the server has not sent any."""

    async def offer_clipboard(self, text: str) -> list[str] | None:
        """Set the remote clipboard, or raise `NOT_EXPRESSIBLE`. Return any warnings.

        It writes before its first await.
        """

    async def aclose(self) -> None:
        """Send what is buffered, disconnect and end every task, in bounded time. Never raises."""


CommandEnding = Literal["exited", "killed", "unconfirmed", "lost"]
"""`killed`: the command timed out, was signalled, and was seen to end. `unconfirmed`: it timed
out and was not seen to end. `lost`: the connection broke after the command was sent."""


@dataclass(frozen=True, slots=True)
class Completed:
    """The result of `Shell.run`."""

    stdout: str
    stderr: str
    exit_code: int | None
    """None unless the server reported one."""
    signal: str | None = None
    truncated: bool = False
    ended: CommandEnding = "exited"


Sending = Callable[[], None]
"""Call it just before each write that changes the machine, with no await in between. It raises
if the write must not happen, for example because a person has taken over."""


@dataclass(frozen=True, slots=True)
class Sudo:
    """Who to run commands as, and how to answer if sudo asks for a password."""

    user: str
    password: Secret | None = None
    sign_in: Callable[[], AbstractAsyncContextManager[Attempt]] = _ungated
    """The credential gate. sudo's password is the account's own, so it can lock the account."""


class ByteStream(Protocol):
    """Carries bytes both ways. When it breaks, its methods raise `FleetError` or `OSError`."""

    async def read(self, n: int) -> bytes:
        """Return up to `n` bytes as soon as there are any, or no bytes at the end."""

    def write(self, data: bytes) -> None: ...

    async def drain(self) -> None:
        """Wait until there is room to write more."""

    def close(self) -> None:
        """Send what was written, and then close."""


class Stream(ByteStream, Protocol):
    """A byte stream to a command or a Unix socket. When it breaks, it raises `LIMB_GONE`."""

    @property
    def stderr(self) -> str:
        """The last text that the command wrote to stderr."""


@runtime_checkable
class Terminal(Protocol):
    """An interactive shell that stays open between steps, read as plain text."""

    cursor: int
    """How many characters have arrived, counting those of the connection's earlier terminals."""
    exited: bool

    def send(self, data: bytes) -> None:
        """Write to the terminal now. `LIMB_GONE` means that nothing was sent."""

    def read(self, since: int) -> tuple[str, int]:
        """Return the kept text that follows the cursor `since`, and the current cursor."""

    async def changed(self) -> None:
        """Wait until more text arrives or the shell exits."""


class Files(Protocol):
    """The machine's files. Paths start at the home folder, and a result is the step's `data`.

    A missing path raises `NOT_FOUND`, and any other refusal raises `COMMAND_FAILED`.
    """

    async def home(self) -> str: ...

    async def put(
        self, local: Path | bytes, remote: str, mode: int | None = None, *, sending: Sending
    ) -> dict[str, Any]:
        """Copy a file, a folder or some bytes to the machine. `mode` applies to files only."""

    async def get(self, remote: str, local: Path | str) -> dict[str, Any]:
        """Fetch a file or a folder. If `local` is text that ends in a slash, it goes inside."""

    async def read(self, remote: str, limit: int) -> bytes:
        """Return a whole file. A file of more than `limit` bytes is refused, never cut short."""

    async def list(self, path: str) -> Sequence[dict[str, Any]]:
        """Describe a folder's entries in order of name, or describe one file."""

    async def mkdir(
        self, path: str, mode: int | None = None, *, sending: Sending
    ) -> dict[str, Any]:
        """Make a folder and its parents, unless they exist."""

    async def remove(
        self, path: str, recursive: bool = False, *, sending: Sending
    ) -> dict[str, Any]:
        """Remove a file, a folder or a link, but never what a link points at."""

    async def rename(self, old: str, new: str, *, sending: Sending) -> dict[str, Any]:
        """Move a file or folder to a new name or into a folder. Nothing is overwritten."""


@runtime_checkable
class ReportsProgress(Protocol):
    """`Files` may have this too. The default timeout of a transfer then counts only silence."""

    def reporting(self, on_progress: Callable[[], None]) -> AbstractContextManager[None]:
        """Inside the block, call `on_progress` whenever a transfer has moved on."""


class Shell(Protocol):
    """An open connection that runs commands, from `connect(route)`. Any call may be cancelled.

    A subclass must write `closed`, `run`, `ping` and `aclose`. It inherits the other methods,
    which refuse with `NOT_EXPRESSIBLE`, and overrides those that its protocol can do.
    """

    @property
    def closed(self) -> bool:
        """Whether the connection has ended, for any reason."""

    @property
    def bytes_received(self) -> int:
        return 0

    async def run(
        self,
        command: str,
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        timeout: float,
        max_output: int = 1_000_000,
        sending: Sending,
    ) -> Completed:
        """Run a command, and keep the first `max_output` bytes of stdout and of stderr.

        If this raises, the command has not run. If it is cancelled, the command is told to stop.
        """

    async def ping(self) -> None:
        """Make a round trip to the server, or raise `LIMB_GONE`."""

    async def aclose(self) -> None:
        """Disconnect, in bounded time. Never raises."""

    def through(self, sudo: Sudo) -> Shell:
        """Return this connection with a `run` that goes through sudo."""
        raise _cannot("run a command through sudo")

    async def files(self) -> Files:
        raise _cannot("transfer files")

    async def terminal(self) -> Terminal:
        """Return the connection's one terminal. Start a new one if its shell has exited."""
        raise _cannot("open a terminal")

    async def open_stream(self, command: str) -> Stream:
        """Start a command, and return a stream to its stdin and stdout. `ui` needs this."""
        raise _cannot("exchange data with a running command")

    async def open_unix(self, path: str) -> Stream:
        """Connect to a Unix socket on the machine, or raise `UNREACHABLE`."""
        raise _cannot("connect to a Unix socket")

    async def open_tunnel(self, address: str, port: int) -> ByteStream:
        """Have the machine open a TCP connection, or raise `UNREACHABLE`. `via` needs this."""
        raise _cannot("open a tunnel")


def _cannot(what: str) -> FleetError:
    message = f"this connection's transport cannot {what}"
    return FleetError(Code.NOT_EXPRESSIBLE, message, "Reach the machine over SSH for that.")
