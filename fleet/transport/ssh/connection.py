"""One SSH connection. Every use of asyncssh's private names is in this file."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import anyio
import asyncssh
from asyncssh.packet import SSHPacket

from fleet.errors import Code, FleetError
from fleet.redact import printable
from fleet.transport.background import Background

_T = TypeVar("_T")

# How VNC, a web server, RDP and TLS begin. Other text may precede a banner (RFC 4253 §4.2).
_FOREIGN = (b"RFB ", b"HTTP/", b"\x03\x00", b"\x15\x03")
_GREETING_KEPT = 80
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0
_CLOSING_TIME = 2.0

# Below this level asyncssh logs every command, and a command may hold a secret.
asyncssh.set_log_level(logging.WARNING)


class SshConnection(asyncssh.SSHClientConnection):
    """Adds a byte count, our own host key check, a queue for channels, and background tasks."""

    def __init__(
        self,
        options: asyncssh.SSHClientConnectionOptions,
        check_host_key: Callable[[bytes], asyncssh.SSHKey],
    ) -> None:
        loop = asyncio.get_running_loop()
        self.signed_in: asyncio.Future[None] = loop.create_future()
        options.waiter = self.signed_in
        super().__init__(loop, options, wait="auth")
        self.bytes_received = 0
        self.greeting = b""
        self.make_room: Callable[[], None] = lambda: None
        """Called when the server has no channel to spare."""
        self._check_host_key = check_host_key
        self._cause: Exception | None = None
        self.background = Background()
        self._queue = asyncio.Lock()
        self._channel_freed = asyncio.Event()

    @property
    def gone(self) -> bool:
        return self._transport is None

    @property
    def is_windows(self) -> bool:
        return "windows" in self.get_extra_info("server_version", "").lower()

    @property
    def is_dropbear(self) -> bool:
        return "dropbear" in self.get_extra_info("server_version", "")

    @property
    def first_messages(self) -> tuple[bytes, bytes]:
        """Our KEXINIT and the server's, which list each side's algorithms. Either may be empty."""
        return self._client_kexinit, self._server_kexinit

    @property
    def waiting_for_channel(self) -> bool:
        """Whether something is waiting for the server to allow another channel."""
        return self._queue.locked()

    def loss(self) -> FleetError:
        cause = f": {printable(str(self._cause))}" if self._cause else ""
        return FleetError(Code.LIMB_GONE, f"the SSH connection has ended{cause}")

    def data_received(self, data: bytes, datatype: int | None = None) -> None:
        self.bytes_received += len(data)
        if len(self.greeting) < _GREETING_KEPT:
            self.greeting += data[: _GREETING_KEPT - len(self.greeting)]
            if self.greeting.startswith(_FOREIGN):
                self._force_close(asyncssh.ProtocolError("not SSH"))
                return
        super().data_received(data, datatype)

    def validate_server_host_key(self, key_data: bytes) -> asyncssh.SSHKey:
        self._server_host_key = self._check_host_key(key_data)
        return self._server_host_key

    def remove_channel(self, recv_chan: int) -> None:
        super().remove_channel(recv_chan)
        self._channel_freed.set()

    def _force_close(self, exc: Exception | None) -> None:
        if not self.gone:
            self._cause = exc
        super()._force_close(exc)

    async def ping(self) -> None:
        # Servers refuse this request, but the refusal completes the round trip.
        await self._make_global_request(b"keepalive@openssh.com")
        if self.gone:
            raise self.loss()

    async def open_channel(
        self, opening: Coroutine[Any, Any, _T], discard: Callable[[_T], object]
    ) -> _T:
        """Open a channel. Raises `LIMB_GONE`, or `ChannelOpenError` if the server refuses.

        asyncssh leaks a channel if its opening is cancelled. So the opening continues in the
        background, and `discard` then closes the channel.
        """

        def too_late(task: asyncio.Task[_T]) -> None:
            if not task.cancelled() and task.exception() is None:
                discard(task.result())

        if self.gone:
            opening.close()
            raise self.loss()
        task = self.background.start(opening)
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            task.add_done_callback(too_late)
            raise
        if self.gone and (task.cancelled() or not isinstance(task.exception(), FleetError | None)):
            raise self.loss()
        return task.result()

    async def open_queued(
        self, opening: Callable[[], Coroutine[Any, Any, _T]], discard: Callable[[_T], object]
    ) -> _T:
        """Open a session channel, waiting in turn while the server is at its MaxSessions."""
        if not self.waiting_for_channel:
            try:
                return await self.open_channel(opening(), discard)
            except asyncssh.ChannelOpenError as refusal:
                _raise_unless_full(refusal)
        async with self._queue:
            pause = _FIRST_PAUSE
            while True:
                try:
                    return await self.open_channel(opening(), discard)
                except asyncssh.ChannelOpenError as refusal:
                    _raise_unless_full(refusal)
                self._channel_freed.clear()
                self.make_room()
                # Poll, because the server frees a channel a moment after we do.
                with anyio.move_on_after(pause):
                    await self._channel_freed.wait()
                freed = self._channel_freed.is_set()
                pause = _FIRST_PAUSE if freed else min(pause * 2, _LONGEST_PAUSE)

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            try:
                if self.background and not self.gone:
                    # A cancelled command is still being stopped.
                    await asyncio.wait(self.background, timeout=_CLOSING_TIME)
            finally:
                if not self.gone:
                    self.close()
            with anyio.move_on_after(_CLOSING_TIME):
                await self.wait_closed()
                for task in self.background:
                    task.cancel()
                await asyncio.gather(*self.background, return_exceptions=True)


def _raise_unless_full(refusal: asyncssh.ChannelOpenError) -> None:
    if refusal.code in (asyncssh.OPEN_REQUEST_SESSION_FAILED, asyncssh.OPEN_REQUEST_PTY_FAILED):
        what = "a terminal" if refusal.code == asyncssh.OPEN_REQUEST_PTY_FAILED else "the request"
        raise FleetError(
            Code.COMMAND_FAILED,
            f"the SSH server refused {what}",
            "Check what its sshd_config and authorized_keys permit this user.",
        ) from None


def report_whole_exit_status(channel: asyncssh.SSHClientChannel[bytes]) -> None:
    """Report all 32 bits of an exit code. asyncssh keeps 8, which turns Windows's 256 into 0."""
    session = channel._session

    def process(packet: SSHPacket) -> bool:
        session.exit_status_received(int.from_bytes(packet.get_bytes(4), "big", signed=True))
        return True

    channel._process_exit_status_request = process  # type: ignore[method-assign]
