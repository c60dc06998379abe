"""A D-Bus connection over an SSH stream, with jeepney as the codec."""

from __future__ import annotations

import itertools
import struct
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import anyio
from jeepney import DBusAddress, HeaderFields, MessageType, Parser, new_method_call

from fleet.errors import Code, FleetError
from fleet.transport.base import Stream
from fleet.ui.conversation import Conversation

PATIENCE = 5.0
"""After this many seconds with no answer, the programs that were asked count as silent."""

DAEMON = "org.freedesktop.DBus"
# Enough to hide the round trips, and few enough to encode without holding up the event loop.
_IN_FLIGHT = 200
_READ_SIZE = 16_384
_LARGEST_MESSAGE = 16 << 20


class Call(NamedTuple):
    peer: str
    path: str
    interface: str
    member: str
    signature: str | None = None
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True, slots=True)
class Failure:
    """Stands for the answer of a call that failed."""

    name: str

    def __bool__(self) -> bool:
        return False


SILENCE = Failure("NoReply")


def ask_daemon(member: str, *names: str) -> Call:
    return Call(DAEMON, "/org/freedesktop/DBus", DAEMON, member, "s" * len(names) or None, names)


class Bus(Conversation):
    """One connection. Each caller reads the stream itself, so no background task is needed."""

    peer = "the accessibility bus"

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self._parser = Parser()
        self._serials = itertools.count(1)
        self._overdue: dict[int, str] = {}

    async def sign_in(self) -> None:
        # When no user id is sent, the bus uses the user who opened the socket.
        self._stream.write(b"\0AUTH EXTERNAL\r\nDATA\r\nBEGIN\r\n")
        said = b""
        while not (b"OK " in said and said.endswith(b"\r\n")):
            said += await self._read(_READ_SIZE)
            if b"REJECTED" in said or len(said) > _READ_SIZE:
                raise FleetError(Code.LIMB_GONE, "the bus does not admit the SSH user")
        await self.call(ask_daemon("Hello"))

    async def call(self, call: Call, sending: Callable[[], None] | None = None) -> Any:
        return (await self.call_all([call], sending))[0]

    async def call_all(
        self, calls: Sequence[Call], sending: Callable[[], None] | None = None
    ) -> list[Any]:
        """Each call's first result, or its `Failure`. A peer that is overdue is not asked."""
        answers: list[Any] = [SILENCE] * len(calls)
        queue, waiting = deque(enumerate(calls)), dict[int, int]()
        async with self._turn:
            while queue or waiting:
                written, overdue = bytearray(), set(self._overdue.values())
                while queue and len(waiting) < _IN_FLIGHT:
                    at, call = queue.popleft()
                    if call.peer not in overdue:
                        waiting[serial := next(self._serials)] = at
                        written += _encoded(call, serial)
                if written:
                    if sending:
                        sending()
                    self._write(bytes(written))
                if waiting and not await self._collect(waiting, answers):
                    # A slow change does not mean a hung program: a button may open a dialog.
                    if not sending:
                        self._give_up({serial: calls[at].peer for serial, at in waiting.items()})
                    waiting.clear()
        return answers

    def _give_up(self, owed: dict[int, str]) -> None:
        if DAEMON in owed.values():
            raise self._broken("has stopped answering")
        self._overdue |= owed

    async def _collect(self, waiting: dict[int, int], answers: list[Any]) -> bool:
        """Wait for at least one of the answers."""
        count, deadline = len(waiting), anyio.current_time() + PATIENCE
        while len(waiting) == count:
            with anyio.CancelScope(deadline=deadline) as patience:
                data = await self._read(_READ_SIZE)
            if patience.cancelled_caught:
                return False
            for message in self._parsed(data):
                serial = message.header.fields.get(HeaderFields.reply_serial)
                if late := self._overdue.get(serial):
                    self._overdue = {n: peer for n, peer in self._overdue.items() if peer != late}
                elif serial in waiting:
                    answers[waiting.pop(serial)] = _result(message)
        await anyio.lowlevel.checkpoint()
        return True

    def _parsed(self, data: bytes) -> list[Any]:
        with suppress(ValueError, KeyError, AssertionError, struct.error):
            messages: list[Any] = self._parser.feed(data)
            if (self._parser.next_msg_size or 0) <= _LARGEST_MESSAGE:
                return messages
        raise self._broken("sent a broken or huge message")


def _encoded(call: Call, serial: int) -> bytes:
    address = DBusAddress(call.path, call.peer, call.interface)
    message = new_method_call(address, call.member, call.signature, call.arguments)
    return bytes(message.serialise(serial=serial))


def _result(message: Any) -> Any:
    if message.header.message_type is MessageType.error:
        return Failure(message.header.fields[HeaderFields.error_name].rpartition(".")[2])
    if not message.body:
        return True
    is_variant = message.header.fields[HeaderFields.signature] == "v"
    return message.body[0][1] if is_variant else message.body[0]
