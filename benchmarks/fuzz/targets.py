"""The parsers as functions of bytes, each with valid inputs to start from.

A target may raise `FleetError`. Anything else is a finding.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fleet.actions.paths import Paths
from fleet.documents.text import decode_text
from fleet.errors import FleetError
from fleet.inventory.loading import load_inventory
from fleet.playbook.parse import parse_playbook
from fleet.screen import Canvas
from fleet.transport.base import Signals
from fleet.transport.rdp.bitmaps import decode, read_bitmaps
from fleet.transport.rdp.connection import packet_length
from fleet.transport.rdp.mcs import Disconnected
from fleet.transport.rdp.redirection import Redirected
from fleet.transport.vnc import clipboard, events
from fleet.transport.vnc.parser import Parser
from tests.transport.rdp import packets
from tests.transport.rdp import test_parsers as rdp_samples
from tests.transport.vnc import scripted
from tests.transport.vnc import test_parser as rfb_samples

_ROOT = Path(__file__).parents[2]
# Painting a huge screen is slow by rights, and would use up the run.
_MOST_PIXELS = 1 << 20
_STREAM, _ZRLE_TILES = 0, 1


@dataclass(frozen=True, slots=True)
class Target:
    parse: Callable[[bytes, Path], None]
    """Takes the input, and an empty folder of its own."""
    seeds: Callable[[], list[bytes]]
    is_text: bool = True


def rfb(data: bytes, folder: Path) -> None:
    """The first byte says whether the rest is a stream, or tiles to be compressed into one."""
    stream = data[1:]
    if len(data) > 3 and data[0] == _ZRLE_TILES:
        stream = scripted.update(rfb_samples.zrle(data[3:], data[1], data[2]))
    parser, canvas = Parser(scripted.WIDTH, scripted.HEIGHT), Canvas()
    copied = clipboard.Clipboard(lambda reply: None, Signals())
    canvas.reset(scripted.WIDTH, scripted.HEIGHT)
    for piece in (stream[: len(stream) // 2], stream[len(stream) // 2 :]):
        parser.feed(piece)
        while event := parser.next_event():
            match event:
                case events.Paint():
                    canvas.paint(event.area.x, event.area.y, event.pixels)
                case events.Fill():
                    canvas.fill(event.area, event.colour)
                case events.Copy():
                    canvas.copy(event.source, event.area.x, event.area.y)
                case events.Size():
                    if event.width * event.height > _MOST_PIXELS:
                        return
                    canvas.reset(event.width, event.height)
                case events.UpdateEnded():
                    canvas.commit()
                case events.CutText():
                    copied.on_cut_text(event.data)
                case events.ClipboardMessage():
                    copied.on_message(event.flags, event.payload)


def _rfb_seeds() -> list[bytes]:
    rectangles = [
        *(data for data, _ in rfb_samples.SMALL.values()),
        scripted.fill(7),
        scripted.shape(9, 3),
        scripted.rectangle(0, 3, 9, 9, 1, bytes(4)),
        scripted.rectangle(0, 0, 2, 2, 0, bytes(16)),
        scripted.rectangle(0, 0, 2, 2, 6, scripted.text(scripted.deflate(bytes(16)))),
        scripted.rectangle(0, 0, 6, 5, 7, rfb_samples.gradient(rfb_samples.NOISE[:5, :6])),
        scripted.rectangle(0, 0, 90, 60, -223),
        scripted.rectangle(0, 0, 90, 60, -308, b"\1" + bytes(19)),
    ]
    provided = struct.pack(">I", clipboard.PROVIDE | 1) + scripted.deflate(scripted.text(b"a\0"))
    streams = [
        *map(scripted.update, rectangles),
        scripted.BELL + scripted.fence() + scripted.cut_text(b"caf\xe9"),
        struct.pack(">B3xi", 3, -len(provided)) + provided,
    ]
    tiles = [b"\0" + bytes(24), b"\1abc", b"\2abcdef\x90\x60", b"\x80abc\7", b"\x82abcdef\1\x80\6"]
    return [
        *(bytes([_STREAM]) + stream for stream in streams),
        *(bytes([_ZRLE_TILES, 4, 2]) + tile for tile in tiles),
    ]


def rdp_bitmaps(data: bytes, folder: Path) -> None:
    for bitmap in read_bitmaps(data):
        assert decode(bitmap).shape == (bitmap.height, bitmap.width)


def _bitmap_seeds() -> list[bytes]:
    orders = bytes.fromhex("e200f81f00 0103 d00300f805 fdfe621f00")
    rectangles = [
        packets.rectangle(0, 0, 4, 2, b"\x30" + rdp_samples.PLANES, flags=0x401),
        packets.rectangle(0, 0, 4, 2, b"\x10\x13\xff\x04" + rdp_samples.PLANES, flags=0x401),
        packets.rectangle(0, 0, 1, 2, bytes(8) + b"\x20" + bytes(7), flags=1),
        packets.rectangle(0, 0, 4, 4, orders, depth=16, flags=0x401),
        packets.rectangle(0, 0, 4, 1, b"\x64abc", depth=24, flags=0x401),
        *(packets.rectangle(0, 0, 2, 2, bytes(16), depth=depth) for depth in (15, 16, 24, 32)),
    ]
    return list(map(packets.update, rectangles))


def rdp_pdus(data: bytes, folder: Path) -> None:
    """The first byte picks a parser of the connection sequence, or else an active session."""
    if len(data) > 1 and data[0] < len(rdp_samples.OTHER_PARSERS):
        rdp_samples.OTHER_PARSERS[data[0]][0](data[1:])
        return
    session, stream = rdp_samples.new_session(), data[1:]
    with suppress(Redirected, Disconnected):
        while (length := packet_length(stream)) and length <= len(stream):
            list(session.receive(stream[:length]))
            stream = stream[length:]


def _pdu_seeds() -> list[bytes]:
    whole = [packet for packet in rdp_samples.SESSION if packet_length(packet) == len(packet)]
    whole += [packets.logged_on(), packets.logon_error(1, 0)]
    return [
        *(bytes([at]) + valid for at, (_, valid) in enumerate(rdp_samples.OTHER_PARSERS)),
        *(b"\xff" + packet + packets.fast_path(rdp_samples.UPDATE) for packet in whole[2:]),
        b"\xff" + packets.deactivate() + packets.demand_active(200, 200),
    ]


def inventory(name: str, data: bytes, folder: Path) -> None:
    """The file is never executable, so it is never taken for a script."""
    (folder / name).unlink(missing_ok=True)  # Truncating a file makes ext4 flush it.
    (folder / name).write_bytes(data)
    for host in load_inventory([name], folder).hosts.values():
        assert host.endpoint.address and 0 < host.endpoint.port < 65536


def _samples(*patterns: str) -> list[bytes]:
    """The project's own, without the comments on which mutations would be wasted."""
    files = [path for pattern in patterns for path in sorted(_ROOT.glob(pattern))]
    lines = (path.read_bytes().splitlines(keepends=True) for path in files)
    return [b"".join(line for line in each if not line.lstrip().startswith(b"#")) for each in lines]


def _yaml_seeds() -> list[bytes]:
    listing = {"g": {"hosts": ["a"], "vars": {"x": 1}}, "_meta": {"hostvars": {"a": {"y": [2]}}}}
    return [
        *_samples("inventories/*.yaml"),
        json.dumps(listing).encode(),
        b"all:\n  children:\n    g:\n      hosts:\n        a[1:2]: {ansible_port: 22}\n",
        b"defaults: &d {protocol: rdp, size: 800x600, password: {command: x}}\n"
        b'hosts:\n  a: {<<: *d, user: "t{{ host.index + 1 }}", trust: {ca: c.pem}}\n'
        b"  b: {url: 'vnc://[::1]:1', ssh: {user: k}, allow: [look], connect_timeout: 2s}\n",
    ]


_CSV = b'name;url;groups;password\r\na;"vnc://h:1";"x,y";\r\nb[1:2];ssh://u@h;;p\r\n'
_INI = b"a:22 ansible_user='u v' n=[1,2]\n[g]\nb[1:2]\n[g:vars]\nx={{ y }}\n[p:children]\ng\n"
_RDP = (
    "full address:s:desk:3390\r\nusername:s:CORP\\ann\r\ndomain:s:CORP\r\nserver port:i:3389\r\n"
    "desktopwidth:i:1280\r\ndesktopheight:i:720\r\nloadbalanceinfo:s:tsv://pool\r\n"
    "gatewayhostname:s:\r\ngatewayusagemethod:i:0\r\n"
)


def playbook(data: bytes, folder: Path) -> None:
    """Confined, so that an `include` reads nothing outside the folder."""
    if not (part := folder / "parts" / "reboot.yaml").exists():
        part.parent.mkdir()
        part.write_text("- key: Enter\n")
    parse_playbook(decode_text(data, "p.yaml"), "p.yaml", Paths(folder, confined=True))


def _playbook_seeds() -> list[bytes]:
    steps = [
        "click: {x: 1, y: 2, action: drag, to: [3, 4], modifiers: [ctrl]}",
        "{type: '{{ a | upper }}', loop: [1, 2], when: b > 1, retries: 2, timeout: 5s}",
        "wait: {any: {a: {text: x, region: [0, 0, 9, 9]}, b: screen-stable}}",
        "{run: 'echo \"{{ a }}\" $(b)', register: r}",
        "{assert: r.stdout == 'a', message: m}",
        "files: {action: put, from: a, to: b, mode: '644'}",
        "type: {secret: {env: A}}",
        "key: ctrl+alt+Delete",
        "click: {text: Сохранить}",
        "include: parts/reboot.yaml",
    ]
    return [*_samples("playbooks/*.yaml"), *(f"steps:\n- {step}\n".encode() for step in steps)]


TARGETS = {
    "rfb": Target(rfb, _rfb_seeds, is_text=False),
    "rdp-bitmaps": Target(rdp_bitmaps, _bitmap_seeds, is_text=False),
    "rdp-pdus": Target(rdp_pdus, _pdu_seeds, is_text=False),
    "inventory-yaml": Target(partial(inventory, "f.yaml"), _yaml_seeds),
    "inventory-ini": Target(
        partial(inventory, "f.ini"), lambda: [_INI, *_samples("inventories/*/*.ini")]
    ),
    "inventory-csv": Target(
        partial(inventory, "f.csv"), lambda: [_CSV, b"host,protocol,port\na,rdp,1\n"]
    ),
    "inventory-rdp": Target(
        partial(inventory, "f.rdp"), lambda: [_RDP.encode(), _RDP.encode("utf-16")]
    ),
    "playbook": Target(playbook, _playbook_seeds),
}


def try_input(target: Target, folder: Path, data: bytes) -> None:
    with suppress(FleetError):
        target.parse(data, folder)
