"""Exchanges messages with the WinRM service, one at a time."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar
from xml.etree import ElementTree

from pypsrp.encryption import WinRMEncryption
from pypsrp.wsman import NAMESPACES, WSMan

from fleet.errors import Code, FleetError
from fleet.redact import printable
from fleet.transport.base import Sending, on_failure
from fleet.transport.winrm.connection import Connection, Response

_T = TypeVar("_T")

OPERATION_SECONDS = 20
"""How long the service may take over a message, unless the message says otherwise."""
# A service that is this late with an answer counts as gone.
_LATE_SECONDS = 40.0
_TIMED_OUT, _ACCESS_DENIED = "2150858793", "5"
_IDENTIFY = (
    f'<s:Envelope xmlns:s="{NAMESPACES["s"]}" xmlns:i="{NAMESPACES["wsmid"]}">'
    "<s:Header/><s:Body><i:Identify/></s:Body></s:Envelope>"
).encode()


class Fault(FleetError):
    """The service answered with an error."""

    def __init__(self, fault: ElementTree.Element) -> None:
        detail = fault.find(".//{*}WSManFault")
        number = None if detail is None else detail.get("Code")
        words = [] if detail is None else " ".join(detail.itertext()).split()
        reason = " ".join(words or fault.findtext("{*}Reason/{*}Text", "").split())
        hint = "Check the limits in `winrm get winrm/config` there."
        if number == _ACCESS_DENIED:
            hint = "The user must be an administrator, or be named in `winrm configSDDL default`."
        super().__init__(Code.COMMAND_FAILED, f"WinRM refused: {printable(reason)[:300]}", hint)
        subcode = fault.findtext("{*}Code/{*}Subcode/{*}Value", "")
        self.timed_out = number == _TIMED_OUT or subcode.endswith(":TimedOut")


class _Request(Exception):
    """Carries a message out of pypsrp."""


class _Messages(WSMan):
    """pypsrp's calls block until they have an answer. So each is made twice: first it raises its
    request, and then it is given the answer to read."""

    answer: ElementTree.Element | None = None

    def __init__(self, url: str) -> None:
        super().__init__("unused", operation_timeout=OPERATION_SECONDS)
        self.transport.endpoint = url
        self.transport.send = self._raise  # type: ignore[method-assign]

    def invoke(self, *arguments: Any, **options: Any) -> ElementTree.Element:
        return super().invoke(*arguments, **options) if self.answer is None else self.answer

    @staticmethod
    def _raise(message: bytes, **options: Any) -> NoReturn:
        raise _Request(message)


class Service:
    def __init__(self, connection: Connection, sealing: WinRMEncryption) -> None:
        scheme = "https" if connection.certificate else "http"
        self.connection = connection
        self.messages = _Messages(f"{scheme}://{connection.place}{connection.path}")
        self._sealing = sealing
        self._turn = asyncio.Lock()

    async def call(
        self,
        operation: Callable[[], _T],
        seconds: float = OPERATION_SECONDS,
        sending: Sending = lambda: None,
    ) -> _T:
        """Make a call of pypsrp's that sends one message. Raises `Fault` or `LIMB_GONE`."""
        self.messages.operation_timeout = round(seconds, 3)  # type: ignore[assignment]
        try:
            return operation()
        except _Request as request:
            message: bytes = request.args[0]
        answer = await self._exchange(message, seconds, sending)
        if (fault := answer.find("{*}Body/{*}Fault")) is not None:
            raise Fault(fault)
        self.messages.answer = answer
        try:
            if answer.findtext("{*}Header/{*}RelatesTo", "none").encode() not in message:
                raise ValueError
            return operation()
        except (AttributeError, KeyError, ValueError):
            raise self._give_up("an answer that does not fit the request") from None
        finally:
            self.messages.answer = None

    async def ping(self) -> None:
        await self._exchange(_IDENTIFY, 0, lambda: None)

    async def _exchange(
        self, message: bytes, seconds: float, sending: Sending
    ) -> ElementTree.Element:
        await self._turn.acquire()
        with on_failure(self._turn.release):
            if self.connection.closed:
                raise FleetError(Code.LIMB_GONE, "the WinRM connection has ended")
            sending()
            kind, body = self._sealing.wrap_message(message)
            kind += f';protocol="{self._sealing.protocol}";boundary="Encrypted Boundary"'
            self.connection.write({"Content-Type": kind}, body)
        # The answer must be read even if nobody wants it, or the next one could not be unsealed.
        return await asyncio.shield(self.connection.background.start(self._answer(seconds)))

    async def _answer(self, seconds: float) -> ElementTree.Element:
        try:
            async with asyncio.timeout(seconds + _LATE_SECONDS):
                return self._unsealed(await self.connection.read())
        except TimeoutError:
            raise FleetError(Code.LIMB_GONE, "the WinRM service stopped answering") from None
        finally:
            self._turn.release()

    def _unsealed(self, response: Response) -> ElementTree.Element:
        kind = response.header(b"content-type")
        if not (found := re.match(r'multipart/encrypted;.*boundary="(.+?)"', kind)):
            raise self._give_up(f"HTTP {response.status} with no sealed message")
        try:
            return ElementTree.fromstring(self._sealing.unwrap_message(response.body, found[1]))
        except Exception:  # The libraries pass on whatever parsing the server's bytes raised.
            raise self._give_up("a message that cannot be unsealed and read") from None

    def _give_up(self, what: str) -> FleetError:
        self.connection.abort()
        return FleetError(Code.LIMB_GONE, f"the WinRM service sent {what}")
