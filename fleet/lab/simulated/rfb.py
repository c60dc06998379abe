"""The server's side of one RFB 3.8 connection (RFC 6143)."""

from __future__ import annotations

import asyncio
import secrets
import struct
from collections.abc import Callable, Generator
from typing import cast

from fleet.lab.simulated import encodings
from fleet.lab.simulated.desktop import Desktop
from fleet.lab.simulated.encodings import (
    CURSOR,
    DESKTOP_SIZE,
    LOCK_KEYS,
    POINTER_POS,
    RAW,
    TIGHT,
    ZLIB,
    counted,
)
from fleet.lab.simulated.layers import Scene, changed, outside, pieces
from fleet.screen import Rect
from fleet.transport.des import vnc_des

Reading = Generator[int, bytes, None]
"""Yields how many bytes it needs next, and is sent them. It returns to end the connection."""

_VERSION = b"RFB 003.008\n"
_VNC_AUTHENTICATION = b"\x02"
_SET_PIXEL_FORMAT, _SET_ENCODINGS, _REQUEST, _KEY, _POINTER, _CUT_TEXT = 0, 2, 3, 4, 5, 6
_MAX_CUT_TEXT = 1 << 20
_MAX_DAMAGED_AREAS = 64


class RfbConnection(asyncio.Protocol):
    def __init__(self, desktop: Desktop, count_connection: Callable[[int], None]) -> None:
        self._desktop = desktop
        self._count_connection = count_connection
        self._transport: asyncio.Transport
        self._buffer = bytearray()
        self._reading: Reading | None = None
        self._needed = 0
        self._signed_in = False
        self._congested = False
        self._format = encodings.PixelFormat()
        self._offered: frozenset[int] = frozenset()
        self._encoding = RAW
        self._zlib_opened = False
        self._screen = desktop.screen
        self._scene: Scene = ()
        self._damage: set[Rect] = set()
        self._requested: Rect | None = None
        self._owes_answer = False
        self._owed: set[int] = set()
        """The pseudo-encodings that the next update must bring."""
        self._keys: set[int] = set()
        self._buttons = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._desktop.viewers.add(self)
        self._count_connection(+1)
        self.follow_freeze()

    def connection_lost(self, exc: Exception | None) -> None:
        self._desktop.viewers.discard(self)
        # As TigerVNC does, let go of whatever this viewer left held.
        for keysym in self._keys:
            self._desktop.key(keysym, False)
        if self._buttons:
            self._desktop.point(*self._desktop.pointer, 0, by=self)
        self._count_connection(-1)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        try:
            while self._reading and len(self._buffer) >= self._needed:
                wanted = bytes(self._buffer[: self._needed])
                del self._buffer[: self._needed]
                self._needed = self._reading.send(wanted)
        except StopIteration:
            self._transport.close()
        self._desktop.show()

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._desktop.show()

    @property
    def waiting(self) -> bool:
        held_up = self._congested or self._desktop.frozen or self._transport.is_closing()
        return self._requested is not None and not held_up

    def follow_freeze(self) -> None:
        """A frozen desktop accepts connections, and neither reads nor writes."""
        if self._desktop.frozen:
            self._transport.pause_reading()
            return
        self._transport.resume_reading()
        if self._reading is None:
            self._reading = self._handshake_and_serve()
            self._needed = next(self._reading)

    def drop(self) -> None:
        self._transport.abort()

    def pointer_moved(self) -> None:
        self._owed |= {POINTER_POS} & self._offered

    def send_clipboard(self, text: str) -> None:
        if self._signed_in and not self._desktop.frozen:
            self._transport.write(b"\x03\0\0\0" + counted(text.encode("latin-1", "replace")))

    def update(self, scene: Scene) -> None:
        """Answer the outstanding request, unless there is nothing to say yet."""
        if self._screen == self._desktop.screen:
            rectangles = self._pointer_updates() + self._repaint(scene)
        elif DESKTOP_SIZE in self._offered:
            self._screen, self._scene, self._damage = self._desktop.screen, (), set()
            rectangles = [encodings.header(self._screen, DESKTOP_SIZE)]
        else:
            self.drop()
            return
        if rectangles or self._owes_answer:
            self._requested, self._owes_answer = None, False
            self._transport.write(b"".join([struct.pack(">xxH", len(rectangles)), *rectangles]))

    def _pointer_updates(self) -> list[bytes]:
        updates = [encodings.arrow(self._format)] if CURSOR in self._owed else []
        if POINTER_POS in self._owed:
            updates.append(encodings.header(Rect(*self._desktop.pointer, 0, 0), POINTER_POS))
        if LOCK_KEYS in self._owed:  # The simulated form has no Caps Lock, so it is always off.
            updates.append(encodings.header(Rect(0, 0, 0, 0), LOCK_KEYS) + b"\0")
        self._owed.clear()
        return updates

    def _repaint(self, scene: Scene) -> list[bytes]:
        assert self._requested is not None
        wanted = self._requested.clipped(self._screen)
        damage = self._damage | changed(self._scene, scene) if self._scene else {self._screen}
        damage = {box.clipped(self._screen) for box in damage if box.overlaps(self._screen)}
        self._scene = scene
        self._damage = {rest for box in damage for rest in outside(box, wanted)}
        if len(self._damage) > _MAX_DAMAGED_AREAS:
            self._damage = set(outside(self._screen, wanted))
        areas = {box.clipped(wanted) for box in damage if wanted.area and box.overlaps(wanted)}
        rectangles = [
            rectangle
            for area in areas
            if not any(other != area and other.contains(area) for other in areas)
            for layer, part in pieces(scene, area)
            for rectangle in encodings.encode(layer, part, self._format, self._encoding)
        ]
        if rectangles and self._encoding == ZLIB and not self._zlib_opened:
            rectangles[0] = encodings.opening_zlib_stream(rectangles[0])
            self._zlib_opened = True
        return rectangles

    def _handshake_and_serve(self) -> Reading:
        write = self._transport.write
        write(_VERSION)
        if (yield len(_VERSION)) != _VERSION:
            return
        write(b"\x01" + _VNC_AUTHENTICATION)
        if (yield 1) != _VNC_AUTHENTICATION:
            return
        write(challenge := secrets.token_bytes(16))
        if not secrets.compare_digest(
            (yield 16), vnc_des(self._desktop.password.encode(), challenge)
        ):
            write(struct.pack(">I", 1) + counted(b"Authentication failed"))
            return
        write(struct.pack(">I", 0))
        yield 1  # ClientInit. A simulated desktop is always shared.
        self._screen = self._desktop.screen
        size = struct.pack(">HH", self._screen.w, self._screen.h)
        write(size + self._format.written() + counted(self._desktop.form.name.encode()))
        self._signed_in = True
        yield from self._messages()

    def _messages(self) -> Reading:
        while self._format.supported:
            (kind,) = yield 1
            if kind == _SET_PIXEL_FORMAT:
                self._format = encodings.PixelFormat.read((yield 19)[3:])
            elif kind == _SET_ENCODINGS:
                (count,) = struct.unpack(">xH", (yield 3))
                self._set_encodings(struct.unpack(f">{count}i", (yield 4 * count)))
            elif kind == _REQUEST:
                incremental, *area = struct.unpack(">?HHHH", (yield 9))
                self._request(Rect(*area), incremental)
            elif kind == _KEY:
                down, keysym = struct.unpack(">?xxI", (yield 7))
                self._keys = self._keys | {keysym} if down else self._keys - {keysym}
                self._desktop.key(keysym, down)
            elif kind == _POINTER:
                self._buttons, x, y = struct.unpack(">BHH", (yield 5))
                self._desktop.point(x, y, self._buttons, by=self)
            elif kind == _CUT_TEXT:
                (length,) = struct.unpack(">3xI", (yield 7))
                if length > _MAX_CUT_TEXT:
                    return
                self._desktop.form.clipboard = (yield length).decode("latin-1")
                self._desktop.form.record("clipboard", text=self._desktop.form.clipboard)
            else:
                return

    def _set_encodings(self, offered: tuple[int, ...]) -> None:
        # As x11vnc does, begin by telling the pointer's shape and where it is.
        new = {CURSOR, POINTER_POS, LOCK_KEYS} - self._offered
        self._owed = (self._owed | new).intersection(offered)
        self._offered = frozenset(offered)
        self._encoding = next((each for each in offered if each in (TIGHT, ZLIB, RAW)), RAW)

    def _request(self, area: Rect, incremental: bool) -> None:
        self._requested = area if self._requested is None else self._requested.joined(area)
        if not incremental:
            self._damage.add(area)
            self._owes_answer = True
