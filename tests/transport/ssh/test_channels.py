"""Tunnels, streams and the terminal."""

import asyncio
import os
import socket
from contextlib import suppress

import anyio
import pytest

from fleet.errors import Code, FleetError
from fleet.transport.hops import Hop, dialer_through, socket_dialer
from fleet.transport.ssh.terminal import PlainText
from tests.support.waiting import eventually

FLIPPED = bytes(reversed(range(256)))


async def copy(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()


async def test_a_tunnel_carries_both_ways(shell, listener):
    sock = await socket_dialer(shell.open_tunnel)("127.0.0.1", await listener(copy))
    reader, writer = await asyncio.open_connection(sock=sock)
    data = os.urandom(8_000_000)
    writer.write(data)
    assert await reader.readexactly(len(data)) == data
    await shell.aclose()
    assert await reader.read() == b""
    writer.close()


async def test_a_reader_that_stalls_holds_up_only_its_own_tunnel(shell, listener):
    stalled, closed = asyncio.Event(), asyncio.Event()

    async def flood(reader, writer):
        with anyio.move_on_after(60):
            while not stalled.is_set():
                writer.write(bytes(1 << 20))
                with anyio.move_on_after(0.5) as waited:
                    await writer.drain()
                if waited.cancelled_caught:
                    stalled.set()
        try:
            await reader.read()
        except ConnectionError:
            writer.close()
        closed.set()

    with await socket_dialer(shell.open_tunnel)("127.0.0.1", await listener(flood)):
        await eventually(stalled.is_set)
        await shell.ping()
        assert shell.bytes_received < 5_000_000
    await eventually(closed.is_set)


async def test_tunnels_chain(reach, shell, sshd):
    second = await reach(sshd.endpoint, {"dial": socket_dialer(shell.open_tunnel)})
    third = await reach(sshd.endpoint, {"dial": socket_dialer(second.open_tunnel)})
    assert (await third.run("echo deep", timeout=60, sending=lambda: None)).stdout == "deep\n"
    await shell.aclose()
    await eventually(lambda: third.closed)


class Scrambled:
    """A byte stream over a socket that flips every bit, so that it cannot be bypassed unseen."""

    def __init__(self, reader, writer):
        self.reader, self.writer, self.drain, self.close = (
            reader,
            writer,
            writer.drain,
            writer.close,
        )

    async def read(self, n):
        return (await self.reader.read(n)).translate(FLIPPED)

    def write(self, data):
        self.writer.write(data.translate(FLIPPED))


@pytest.mark.parametrize("order", ["relay ssh", "ssh relay", "relay ssh relay ssh"])
async def test_hops_compose_in_any_order(reach, sshd, listener, order):
    asked, ended = [], []

    async def relay(reader, writer):
        port = int((await reader.readexactly(5)).decode())
        asked.append(port)
        near = Scrambled(reader, writer)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(near, far_writer), copy(far_reader, near))
        ended.append(port)

    async def open_relay(before):
        async def dial(address, port):
            reader, writer = await asyncio.open_connection(sock=await before(address, relay_port))
            writer.write(b"%05d" % port)
            return Scrambled(reader, writer)

        return dial

    async def open_ssh(before):
        shells.append(await reach(sshd.endpoint, {"dial": before}))
        return shells[-1].open_tunnel

    relay_port, echo_port, shells = await listener(relay), await listener(copy), []
    kinds = {"relay": open_relay, "ssh": open_ssh}
    dial = await dialer_through([Hop(name, kinds[name]) for name in order.split()])
    reader, writer = await asyncio.open_connection(sock=await dial("127.0.0.1", echo_port))
    data = os.urandom(3_000_000)
    writer.write(data)
    assert await reader.readexactly(len(data)) == data
    assert all(shell.bytes_received > len(data) for shell in shells)
    assert asked == [echo_port if order == "ssh relay" else sshd.endpoint.port] * len(shells)
    writer.close()
    for shell in reversed(shells):
        await shell.aclose()
    await eventually(lambda: len(ended) == len(asked))


async def test_a_tunnel_that_fails_says_where_and_why(shell):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(FleetError, match="through sshd: connection refused") as caught:
            await socket_dialer(shell.open_tunnel)(*held.getsockname())
    assert caught.value.code == Code.UNREACHABLE


async def test_a_command_as_a_stream(shell):
    stream = await shell.open_stream("echo warning >&2; head -c 3")
    stream.write(b"\0\xff\n")
    assert await stream.read(2) + await stream.read(9) == b"\0\xff\n"
    assert await stream.read(1) == b""
    assert stream.stderr == "warning\n"


async def test_a_full_stream_whose_connection_breaks_reports_the_loss(shell):
    stream = await shell.open_stream("head -c 1300000 /dev/zero; exec >&- 2>&-; cat >/dev/null")
    await eventually(lambda: stream._channel._recv_state == "eof_pending")
    shell._connection.abort()
    await shell._connection.wait_closed()
    with pytest.raises(FleetError) as caught:
        while await stream.read(1 << 16):
            pass
    assert caught.value.code == Code.LIMB_GONE


async def test_a_unix_socket_as_a_stream(shell, sshd):
    path = str(sshd.folder / "bus")
    for missing, code in [(path, Code.UNREACHABLE), ("\0abstract", Code.BAD_REQUEST)]:
        with pytest.raises(FleetError) as caught:
            await shell.open_unix(missing)
        assert caught.value.code == code
    async with await asyncio.start_unix_server(copy, path):
        stream = await shell.open_unix(path)
        stream.write(b"x")
        assert await stream.read(9) == b"x"
        await shell.aclose()
    with pytest.raises(FleetError) as caught:
        await stream.read(1)
    assert caught.value.code == Code.LIMB_GONE


async def test_the_terminal_lasts_and_is_reopened(shell):
    terminal = await shell.terminal()
    terminal.send(b"A=kept\n")
    assert await shell.terminal() is terminal
    terminal.send(b"test -t 0 && printf '\\033[31m%s\\033[0m!\\n' $A\n")
    while "kept!\n" not in terminal.read(0)[0]:
        await terminal.changed()
    terminal.send(b"exit 4\n")
    while not terminal.exited:
        await terminal.changed()
    assert terminal._channel.get_exit_status() == 4
    assert terminal.read(terminal.cursor) == ("", terminal.cursor)
    with pytest.raises(FleetError):
        terminal.send(b"x")

    again = await shell.terminal()
    again.send(b"head -c 3000000 /dev/zero | tr '\\0' x; exit\n")
    await eventually(lambda: again.exited, 60)
    text, cursor = again.read(terminal.cursor)
    assert len(text) == 1_000_000
    assert cursor > terminal.cursor + 3_000_000


def test_escapes_go_however_the_bytes_are_split():
    data = "\x1b]0;title\x07é\x1b[1;31m€\x1b(B\x1bPq\x1b\\\x1b[?2004h\x1b=.\r\n".encode()
    for size in range(1, len(data) + 1):
        plain = PlainText()
        pieces = [plain.feed(data[at : at + size]) for at in range(0, len(data), size)]
        assert "".join(pieces) == "é€.\n"
