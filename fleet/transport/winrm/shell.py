"""A signed-in WinRM connection, which offers commands and files."""

from __future__ import annotations

import asyncio
import codecs
import re
from collections.abc import Mapping
from contextlib import suppress

from fleet.errors import FleetError, bad_request
from fleet.inventory.host import Endpoint
from fleet.transport.base import Completed, Files, Route, Sending, Shell, on_failure
from fleet.transport.script import compose
from fleet.transport.ssh.files import SftpFiles
from fleet.transport.winrm.command import Command
from fleet.transport.winrm.connection import open_connection
from fleet.transport.winrm.files import FileSession
from fleet.transport.winrm.process import CommandLine, Process
from fleet.transport.winrm.service import Service
from fleet.transport.winrm.signin import sign_in

# Windows closes a connection that is idle for two minutes, which would look like a restart.
KEEPALIVE_SECONDS = 30.0


async def open_shell(route: Route) -> WinrmShell:
    if route.endpoint.shell == "posix" and route.endpoint.shell_written:
        raise bad_request("WinRM has no POSIX shell", "Set `shell` to powershell or cmd.")
    connection = await open_connection(route)
    with on_failure(connection.abort):
        return WinrmShell(Service(connection, await sign_in(route, connection)), route.endpoint)


class WinrmShell(Shell):
    is_windows = True

    def __init__(self, service: Service, endpoint: Endpoint) -> None:
        self._service = service
        self._endpoint = endpoint
        self._files = SftpFiles(FileSession(service, endpoint.name))
        self._keepalive = asyncio.create_task(self._keep_alive())

    async def _keep_alive(self) -> None:
        with suppress(FleetError):
            while True:
                await asyncio.sleep(KEEPALIVE_SECONDS)
                await self.ping()

    @property
    def closed(self) -> bool:
        return self._service.connection.closed

    @property
    def bytes_received(self) -> int:
        return self._service.connection.bytes_received

    async def aclose(self) -> None:
        self._keepalive.cancel()
        await self._service.connection.aclose()

    async def ping(self) -> None:
        await self._service.ping()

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
        if self._endpoint.shell == "cmd":
            line = CommandLine.for_cmd(compose(command, cwd, env or {}, "cmd"))
        else:
            line = CommandLine.for_powershell(compose(command, cwd, env or {}, "powershell"))
        encoding = codecs.lookup(self._endpoint.encoding or "utf-8").name
        code_page = re.fullmatch(r"cp(\d+)", encoding)
        process = Process(self._service, line, int(code_page[1]) if code_page else 65001)
        return await Command(process, max_output, encoding).run(stdin or b"", timeout, sending)

    async def files(self) -> Files:
        return self._files
