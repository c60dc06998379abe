"""Telling a lab's program to do something, from another process: one JSON line each way."""

from __future__ import annotations

import asyncio
import json
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from fleet.errors import Code, FleetError, bad_request
from fleet.lab.processes import LOOPBACK
from fleet.store.home import replace_whole

CONTROL_FILE = "control.json"
"""Holds a port and a token. It appears in a form's private folder once the form is ready."""


def ask(folder: Path, command: str, *arguments: Any, name: str | None = None) -> Any:
    """Returns once the command has taken effect on the screen."""
    try:
        control = json.loads((folder / CONTROL_FILE).read_bytes())
        request = {"token": control["token"], "name": name, "command": command}
        with socket.create_connection((LOOPBACK, control["port"]), timeout=60) as connection:
            connection.sendall(json.dumps({**request, "arguments": arguments}).encode() + b"\n")
            with connection.makefile("rb") as stream:
                reply = json.loads(stream.readline())
    except (OSError, ValueError) as error:
        raise FleetError(
            Code.UNREACHABLE,
            f"the lab's program in {folder} does not answer: {error}",
            "Start the lab with `fleet lab up`.",
        ) from None
    if "error" in reply:
        raise bad_request(f"the form refused {command!r}: {reply['error']}")
    return reply["result"]


async def answer_forever(run: Callable[[str | None, str, list[Any]], Awaitable[Any]]) -> None:
    """Answer `ask` for the working folder. `run` gets the name, command and arguments."""
    token = secrets.token_hex(16)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            try:
                request = json.loads(await reader.readline())
                if not secrets.compare_digest(request["token"], token):
                    raise ValueError("wrong token")
                result = await run(request["name"], request["command"], request["arguments"])
                reply = {"result": result}
            except (ValueError, LookupError, TypeError) as error:
                reply = {"error": str(error)}
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()

    server = await asyncio.start_server(answer, LOOPBACK, 0, limit=1 << 20)
    address = {"port": server.sockets[0].getsockname()[1], "token": token}
    replace_whole(Path(CONTROL_FILE), json.dumps(address).encode())
    await server.serve_forever()
