"""Files over WinRM, which has no file service of its own.

`files.ps1` runs on the machine for as long as one action lasts, and answers requests like those of
SFTP. `_Client` gives it the methods and the errors of an SFTP client. So the rules for copying,
replacing and removing are the very ones that SSH has.
"""

from __future__ import annotations

import asyncio
import base64
import hashlib
import json
import re
import stat
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from importlib.resources import files
from types import SimpleNamespace
from typing import Any, Self, TypeVar, cast

import asyncssh
from asyncssh import SFTPAttrs, SFTPName

from fleet.errors import Code, FleetError
from fleet.redact import printable
from fleet.transport.ssh import sftp
from fleet.transport.winrm.process import CommandLine, Process
from fleet.transport.winrm.service import OPERATION_SECONDS, Fault, Service

_T = TypeVar("_T")

_SCRIPT = CommandLine.for_powershell(files(__package__).joinpath("files.ps1").read_text("utf-8"))
_MARK = b"fleet:"
_BLOCK = 64 * 1024
_LONGEST_LINE = 64 << 20
_KINDS = {"file": sftp.FILE, "folder": sftp.FOLDER, "link": sftp.LINK}
# A removal takes SFTP's plain "failure" to mean that a folder has content, so only that gets it.
_ERRORS = {"missing": asyncssh.SFTPNoSuchFile, "not empty": asyncssh.SFTPFailure}


class FileSession(sftp.Session):
    def __init__(self, service: Service, host: str) -> None:
        super().__init__(host)
        self._service = service

    async def do(self, work: Callable[[sftp.Remote], Awaitable[_T]]) -> _T:
        task = self._service.connection.background.start(self._do(work))
        try:
            return await asyncio.shield(task)
        finally:
            task.cancel()

    async def _do(self, work: Callable[[sftp.Remote], Awaitable[_T]]) -> _T:
        process = Process(self._service, _SCRIPT)
        try:
            await process.start(lambda: None)
            client = _Client(self._service, process, self._report_progress)
            home = _as_in_sftp(await client.ask("home"))
            as_sftp = cast(asyncssh.SFTPClient, client)
            remote = _Remote(
                as_sftp, home, self._host, self._report_progress, is_windows=True, keeps_acl=True
            )
            return await work(remote)
        except asyncssh.SFTPConnectionLost as error:
            raise FleetError(Code.LIMB_GONE, error.reason) from None
        finally:
            process.end()


@dataclass(frozen=True, slots=True)
class _Remote(sftp.Remote):
    async def entries_and_junctions(self, path: str) -> list[tuple[str, SFTPAttrs]]:
        return await self.entries(path)

    async def read(
        self, path: str, size: int | None, take: Callable[[bytes], Awaitable[object]] | None = None
    ) -> str:
        """A file that is only compared is hashed on the machine, and does not travel."""
        client, digest = cast(_Client, self.client), hashlib.sha256()
        with sftp.remote_errors(path):
            if take is None:
                return str(await client.ask("hash", path))
            async with await client.open(path, "rb"):
                while data := base64.b64decode(await client.ask("read", path, most=_BLOCK * 8)):
                    digest.update(data)
                    await take(data)
        return digest.hexdigest()


class _Client:
    limits = SimpleNamespace(max_write_len=_BLOCK)

    def __init__(self, service: Service, process: Process, on_progress: Callable[[], None]) -> None:
        self._service = service
        self._process = process
        self._on_progress = on_progress
        self._turn = asyncio.Lock()
        self._output, self._complaint = bytearray(), b""
        self._answered = self._broken = False

    async def ask(self, op: str, path: str = "", **fields: object) -> Any:
        request = json.dumps({"op": op, "path": _as_on_windows(path), **fields})
        await self._turn.acquire()
        # A cancelled transfer still asks to clean up, so no answer may be left unread.
        asking = self._service.connection.background.start(
            self._exchange(request, patient=op == "hash")
        )
        asking.add_done_callback(lambda task: self._turn.release())
        reply = await asyncio.shield(asking)
        if "error" in reply:
            error = _ERRORS.get(reply.get("kind", ""), asyncssh.SFTPPermissionDenied)
            raise error(str(reply["error"]))
        return reply.get("answer")

    async def _exchange(self, request: str, *, patient: bool) -> dict[str, Any]:
        if self._broken:
            raise asyncssh.SFTPConnectionLost("the transfer broke off")
        try:
            # If PowerShell could not start, its own words say more than the refused input does.
            with suppress(Fault) if not self._answered else nullcontext():
                await self._process.send(f"{request}\n".encode(), OPERATION_SECONDS)
            while (line := self._next_line()) is None:
                if self._process.exited or len(self._output) > _LONGEST_LINE:
                    raise self._ended()
                stdout, stderr = await self._process.receive()
                self._output += stdout
                self._complaint = (self._complaint + stderr)[:300]
                if stdout or patient:
                    self._on_progress()
            self._answered = True
            return dict(json.loads(line))
        except (FleetError, ValueError) as error:
            if isinstance(error, FleetError) and not self._answered:
                raise
            self._broken = True
            # The request may have been carried out, so this must not pass for a refusal.
            reason = error.message if isinstance(error, FleetError) else "its answer is not JSON"
            raise asyncssh.SFTPConnectionLost(f"the transfer broke off: {reason}") from None

    def _next_line(self) -> bytes | None:
        while (end := self._output.find(b"\n")) >= 0:
            _, marked, line = bytes(self._output[:end]).partition(_MARK)
            del self._output[: end + 1]
            if marked:
                return line
        return None

    def _ended(self) -> FleetError:
        said = " ".join(printable(self._complaint.decode(errors="replace")).split())
        hint = "`files` over WinRM needs Windows PowerShell 5.1 in full language mode."
        return FleetError(Code.COMMAND_FAILED, f"PowerShell ended: {said or 'no reason'}", hint)

    async def stat(self, path: str) -> SFTPAttrs:
        return _attributes(await self.ask("stat", path))

    async def lstat(self, path: str) -> SFTPAttrs:
        return _attributes(await self.ask("lstat", path))

    async def realpath(self, path: str) -> str:
        return _as_in_sftp(await self.ask("real", path))

    async def readdir(self, path: str) -> list[SFTPName]:
        rows = await self.ask("list", path)
        return [SFTPName(row["name"], attrs=_attributes(row)) for row in rows]

    async def mkdir(self, path: str) -> None:
        await self.ask("mkdir", path)

    async def rmdir(self, path: str) -> None:
        await self.ask("rmdir", path)

    async def remove(self, path: str) -> None:
        await self.ask("remove", path)

    async def chmod(self, path: str, mode: int) -> None:
        await self.ask("protect", path, readOnly=not mode & stat.S_IWUSR)

    async def rename(self, old: str, new: str) -> None:
        await self.ask("rename", old, to=_as_on_windows(new))

    async def posix_rename(self, old: str, new: str) -> None:
        await self.ask("replace", old, to=_as_on_windows(new))

    async def open(self, path: str, mode: str, *unused: object, **options: object) -> _File:
        await self.ask("create" if mode == "xb" else "open", path)
        return _File(self, path)


@dataclass(frozen=True, slots=True)
class _File:
    client: _Client
    path: str

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self.client.ask("close", self.path)

    async def write(self, data: bytes, offset: int) -> None:
        await self.client.ask("write", self.path, at=offset, data=base64.b64encode(data).decode())

    async def fsync(self) -> None:
        await self.client.ask("flush", self.path)


def _attributes(row: dict[str, Any]) -> SFTPAttrs:
    mode = (0o555 if row["type"] == "folder" else 0o444) | (0 if row["readOnly"] else 0o200)
    return SFTPAttrs(_KINDS[row["type"]], size=row["size"], permissions=mode, mtime=row["modified"])


def _as_on_windows(path: str) -> str:
    """Turn /C:/Users into C:/Users. A drive needs its slash, or it means its current folder."""
    return re.sub(r"^/([A-Za-z]:)(/|$)", r"\1/", path)


def _as_in_sftp(path: str) -> str:
    if path.startswith("\\\\"):
        raise sftp.refused(path, "it is on a share")
    return "/" + path.replace("\\", "/").strip("/")
