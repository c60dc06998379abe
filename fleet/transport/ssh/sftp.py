"""The SFTP session of a connection, and the small steps that file operations share."""

from __future__ import annotations

import asyncio
import hashlib
import math
import posixpath
import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar, cast

import asyncssh
from asyncssh import SFTPAttrs, SFTPClient, SFTPClientFile

from fleet.errors import Code, FleetError, bad_request
from fleet.redact import printable
from fleet.transport.base import Sending, on_failure
from fleet.transport.ssh.connection import SshConnection

_T = TypeVar("_T")

FILE = asyncssh.FILEXFER_TYPE_REGULAR
FOLDER = asyncssh.FILEXFER_TYPE_DIRECTORY
LINK = asyncssh.FILEXFER_TYPE_SYMLINK
_MOST_IN_FLIGHT = 16
_QUEUE_SECONDS = 0.3
LARGEST_BLOCK = 128 * 1024
_DEEPEST = 200
# NUL, and every surrogate but those that stand for a byte of a name that is not UTF-8.
_UNSENDABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
_DRIVE = re.compile(r"/?[A-Za-z]:(?=$|[/\\])")
_BROKEN = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.DisconnectError)


class Window:
    """How many blocks to send at once. It keeps a slow link's queue short, so that a transfer
    shows its progress often, and can still clean up when it is stopped."""

    def __init__(self, on_progress: Callable[[], None]) -> None:
        self.blocks = 1
        self._on_progress = on_progress
        self._fastest = math.inf

    async def together(self, requests: Iterable[Awaitable[_T]]) -> list[_T]:
        """Send several requests at once, and wait for all of them even if one fails."""
        began = time.monotonic()
        results = await asyncio.gather(*requests, return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result
        took = time.monotonic() - began
        self._fastest = min(self._fastest, took)
        if took < self._fastest + _QUEUE_SECONDS:
            self.blocks = min(self.blocks * 2, _MOST_IN_FLIGHT)
        elif took > self._fastest + 2 * _QUEUE_SECONDS:
            self.blocks = max(self.blocks // 2, 1)
        self._on_progress()
        return cast(list[_T], results)


@dataclass(frozen=True, slots=True)
class Remote:
    """The machine's files. Paths must be absolute, as `resolve` returns them."""

    client: SFTPClient
    home: str
    host: str = ""
    """The host's name in the inventory."""
    on_progress: Callable[[], None] = lambda: None
    is_windows: bool = False
    keeps_acl: bool = False
    """Whether a file that is replaced on Windows keeps its permissions."""

    def resolve(self, path: str) -> str:
        if not path or _UNSENDABLE.search(path):
            raise bad_request(f"{path!r} is not a path")
        if self.is_windows:
            path = path.replace("\\", "/")
            if path.startswith("//"):
                raise bad_request(f"{path} is on a share", "Give a path on one of its drives.")
            path = "/" + path.lstrip("/") if _DRIVE.match(path) else path
        if path == "~" or path.startswith("~/"):
            path = path[1:].lstrip("/")
        parts = posixpath.join(self.home, path).split("/")
        return "/" + "/".join(part for part in parts if part not in ("", "."))

    def names_a_folder(self, path: str) -> bool:
        return path.endswith(("/", "\\") if self.is_windows else "/")

    async def find(self, path: str, *, follow: bool = True) -> SFTPAttrs | None:
        with remote_errors(path):
            try:
                return await (self.client.stat(path) if follow else self.client.lstat(path))
            except (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath):
                return None

    async def need(self, path: str, *, follow: bool = True) -> SFTPAttrs:
        with remote_errors(path):
            return await (self.client.stat(path) if follow else self.client.lstat(path))

    async def is_folder(self, path: str) -> bool:
        found = await self.find(path)
        return found is not None and found.type == FOLDER

    async def real(self, path: str) -> str:
        with remote_errors(path):
            return await self.client.realpath(path)

    async def entries(self, path: str) -> list[tuple[str, SFTPAttrs]]:
        self.on_progress()
        if path.count("/") > _DEEPEST:
            raise refused(path, f"folders are nested more than {_DEEPEST} deep")
        with remote_errors(path):
            found = {
                cast(str, each.filename): each.attrs for each in await self.client.readdir(path)
            }
        leading_out = set("/\0\\" if self.is_windows else "/\0")
        if any(not name or leading_out.intersection(name) for name in found):
            raise refused(path, "the server lists a name that leads out of this folder")
        return [(name, found[name]) for name in sorted(found) if name not in (".", "..")]

    async def entries_and_junctions(self, path: str) -> list[tuple[str, SFTPAttrs]]:
        """As `entries`, but a junction on Windows is a link, where the server says a folder."""
        entries = await self.entries(path)
        for name, found in entries if self.is_windows else ():
            if found.type == FOLDER and await self._is_junction(posixpath.join(path, name)):
                found.type = LINK
        return entries

    async def _is_junction(self, path: str) -> bool:
        # The server reads only symbolic links. It answers "Bad message" for any other reparse
        # point, and "Failure" for a folder that is none (Win32-OpenSSH's fileio_readlink).
        self.on_progress()
        try:
            await self.client.readlink(path)
        except _BROKEN:
            raise
        except asyncssh.SFTPError as error:
            return isinstance(error, asyncssh.SFTPBadMessage)
        return True

    async def make_folder(self, path: str, sending: Sending) -> bool:
        """Make a folder and its parents. Return whether it was missing."""
        self.on_progress()
        if found := await self.find(path):
            if found.type != FOLDER:
                raise refused(path, "it exists and is not a folder")
            return False
        if path != "/":
            await self.make_folder(posixpath.dirname(path), sending)
        sending()
        with remote_errors(path):
            try:
                await self.client.mkdir(path)
            except asyncssh.SFTPFailure:
                if not await self.is_folder(path):  # Hosts that share a disk race to make it.
                    raise
        return True

    async def read(
        self, path: str, size: int | None, take: Callable[[bytes], Awaitable[object]] | None = None
    ) -> str:
        """Pass a file's content to `take` and give its SHA-256. `size` is only a guess."""
        digest = hashlib.sha256()
        with remote_errors(path):
            async with self.client.open(path, "rb", block_size=0) as file:
                async for data in self._blocks(file, size or 0):
                    digest.update(data)
                    if take:
                        await take(data)
        return digest.hexdigest()

    async def _blocks(self, file: SFTPClientFile, size: int) -> AsyncIterator[bytes]:
        block, offset = min(self.client.limits.max_read_len, LARGEST_BLOCK), 0
        window = Window(self.on_progress)
        while True:
            count = max(1, min(window.blocks, (size - offset) // block + 1))
            reads = (file.read(block, offset + at * block) for at in range(count))
            for data in cast(list[bytes], await window.together(reads)):
                if not data:
                    return
                offset += len(data)
                yield data
                if len(data) < block:  # The later reads would leave a gap.
                    break


class Session(ABC):
    """Gives work a `Remote` to use."""

    def __init__(self, host: str) -> None:
        self.listeners: list[Callable[[], None]] = []
        """Each is called whenever a transfer has moved on."""
        self._host = host

    @abstractmethod
    async def do(self, work: Callable[[Remote], Awaitable[_T]]) -> _T:
        """Run `work`. If cancelled, return at once and let `work` clean up in the background."""

    def _report_progress(self) -> None:
        for listener in self.listeners:
            listener()


class SftpSession(Session):
    """Opens on first use. While idle, it closes if a command needs its channel."""

    def __init__(self, connection: SshConnection, host: str) -> None:
        super().__init__(host)
        self._connection = connection
        self._remote: Remote | None = None
        self._opening = asyncio.Lock()
        self._users = 0
        connection.make_room = self._close_if_idle

    async def do(self, work: Callable[[Remote], Awaitable[_T]]) -> _T:
        task = self._connection.background.start(self._do(work))
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            task.cancel()
            raise
        if task.cancelled():
            raise self._connection.loss()
        return task.result()

    async def _do(self, work: Callable[[Remote], Awaitable[_T]]) -> _T:
        self._users += 1
        try:
            return await work(await self._open())
        except (asyncssh.Error, OSError, EOFError) as error:
            self._close()
            if self._connection.gone:
                raise self._connection.loss() from None
            message = f"the SFTP session has ended: {printable(str(error))}"
            raise FleetError(Code.LIMB_GONE, message) from None
        finally:
            self._users -= 1

    async def _open(self) -> Remote:
        async def start() -> SFTPClient:
            return await self._connection.start_sftp_client(path_errors="surrogateescape")

        async with self._opening:
            if self._remote is None:
                try:
                    client = await self._connection.open_queued(start, SFTPClient.exit)
                except asyncssh.SFTPBadMessage:
                    raise FleetError(
                        Code.COMMAND_FAILED,
                        "the machine printed text where SFTP should begin",
                        "A start-up file of this user's shell, such as ~/.bashrc, must print "
                        "nothing without a terminal. Or set `Subsystem sftp internal-sftp`.",
                    ) from None
                except (FleetError, asyncssh.SFTPError, EOFError):
                    if self._connection.gone:
                        raise self._connection.loss() from None
                    hint = "Check `Subsystem sftp` in its sshd_config."
                    message = "the SSH server does not offer SFTP"
                    raise FleetError(Code.COMMAND_FAILED, message, hint) from None
                with on_failure(client.exit):
                    home = await Remote(client, "").real(".")
                    windows = self._connection.is_windows or bool(_DRIVE.match(home))
                    self._remote = Remote(client, home, self._host, self._report_progress, windows)
            return self._remote

    def _close_if_idle(self) -> None:
        if not self._users:
            self._close()

    def _close(self) -> None:
        if self._remote:
            self._remote.client.exit()
            self._remote = None


@contextmanager
def remote_errors(path: str) -> Iterator[None]:
    """Turn the server's refusal into a `FleetError` that names the path."""
    try:
        yield
    except _BROKEN:
        raise
    except (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath):
        raise FleetError(Code.NOT_FOUND, f"{shown(path)}: no such file or folder") from None
    except asyncssh.SFTPError as error:
        # SFTP 3 says only "Failure" for a full disk, a read-only disk, and many other causes.
        vague = error.reason == "Failure"
        reason = "the server refused; is its disk full or read-only?" if vague else error.reason
        raise refused(path, printable(reason).lower()) from None


def refused(path: str, reason: str) -> FleetError:
    hint = "Check the path, and what this user may do there."
    return FleetError(Code.COMMAND_FAILED, f"{shown(path)}: {reason}", hint)


def shown(name: str) -> str:
    """Replace the bytes of a name that are not UTF-8, so that a result can hold it."""
    return name.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


@contextmanager
def local_errors(path: object) -> Iterator[None]:
    """Turn a failure on the controller's own disk into a `FleetError` that names the path."""
    try:
        yield
    except OSError as error:
        code = Code.NOT_FOUND if isinstance(error, FileNotFoundError) else Code.COMMAND_FAILED
        message = f"{shown(str(path))} on this machine: {(error.strerror or str(error)).lower()}"
        raise FleetError(code, message, "Check the local path.") from None
