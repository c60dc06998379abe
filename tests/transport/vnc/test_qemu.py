"""QEMU's console presses only the key that it is told, so Shift and Caps Lock are ours."""

import string

import pytest

from fleet.errors import Code, FleetError
from fleet.inventory.host import Endpoint
from fleet.lab.processes import LOOPBACK, Processes
from fleet.transport.base import Signal
from fleet.transport.inputs import Character, Key, Move
from tests.support.needs import need
from tests.support.waiting import eventually, until

QEMU = "qemu-system-x86_64"
# A boot sector that writes ">" to the debug port, and then each character that the BIOS reads:
#     mov al, ">"; out 0xE9, al; again: xor ax, ax; int 0x16; out 0xE9, al; jmp again
ECHO = bytes.fromhex("b03e e6e9 31c0 cd16 e6e9 ebf8").ljust(510, b"\0") + b"\x55\xaa"


@pytest.fixture
def guest(tmp_path):
    """Gives the endpoint, and a function that says what the guest has read."""
    need(QEMU)
    disk, log = tmp_path / "disk", tmp_path / "typed"
    disk.write_bytes(ECHO.ljust(1 << 20, b"\0"))
    log.touch()
    processes = Processes(tmp_path)
    try:
        port = processes.reserve_port()
        argv = [QEMU, "-m", "16", "-nic", "none", "-display", "none"]
        argv += ["-drive", f"file={disk},format=raw", "-debugcon", f"file:{log}"]
        processes.start("qemu", [*argv, "-vnc", f"{LOOPBACK}:{port - 5900}"], {})
        until(log.read_bytes, timeout=60)
        yield Endpoint("qemu", "vnc", LOOPBACK, port), lambda: log.read_text()[1:]
    finally:
        processes.close()


async def test_every_printable_character_is_exact(guest, connect):
    (endpoint, typed), text = guest, string.printable[:95] + "!" * 30
    link = await connect(endpoint)
    for start in range(0, len(text), 12):
        await link.send(*map(Character, text[start : start + 12]))
    await eventually(lambda: len(typed()) >= len(text))
    assert typed() == text


async def test_caps_lock_is_allowed_for(guest, connect):
    endpoint, typed = guest
    person = await connect(endpoint)
    await person.send(Key("Caps_Lock", True), Key("Caps_Lock", False), Character("x"))
    assert await eventually(typed) == "x"
    link = await connect(endpoint)
    assert link.desktop.signals.lock_keys is Signal.LIVE
    await link.send(*map(Character, "PassWord1"))
    await eventually(lambda: len(typed()) >= 10)
    assert typed() == "xPassWord1"


async def test_what_it_cannot_do_is_said(guest, connect):
    link = await connect(guest[0])
    assert link.desktop.signals.takeover is Signal.ABSENT
    for impossible in (Character("é"), Move(5, 5)):
        with pytest.raises(FleetError) as refusal:
            link.desktop.check([impossible])
        assert refusal.value.code is Code.NOT_EXPRESSIBLE
