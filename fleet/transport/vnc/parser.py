"""Turns what a server sends after the sign-in into events (RFC 6143, 7.6). Uses no socket."""

from __future__ import annotations

from typing import NoReturn

from fleet.screen import MAX_SIDE, Rect
from fleet.transport.vnc import events
from fleet.transport.vnc.encodings import DECODERS
from fleet.transport.vnc.messages import Pseudo
from fleet.transport.vnc.pixels import row_length
from fleet.transport.vnc.reader import Reading, Source, protocol_error

LONGEST_CLIPBOARD = 4 << 20

_UPDATE, _COLOUR_MAP, _BELL, _CUT_TEXT, _FENCE = 0, 1, 2, 3, 248
_LARGEST_POINTER = 1024
_CAPS_LOCK = 4


def offered_encodings() -> list[int]:
    return [*DECODERS, *Pseudo]


class Parser:
    """Besides unparsed bytes, it holds at most 64 rows of a rectangle or one clipboard text."""

    def __init__(self, width: int, height: int) -> None:
        self._screen = Rect(0, 0, width, height)
        self._source = Source()
        self._events = self._messages()

    def feed(self, data: bytes | bytearray) -> None:
        self._source.buffer += data

    def next_event(self) -> events.Event | None:
        """Return None if more bytes are needed. After an error, the parser cannot be used."""
        return next(self._events)

    def close(self) -> None:
        """Free the buffers now, rather than when the collector finds the generator's cycle."""
        self._events.close()
        self._source = Source()

    def _messages(self) -> Reading[NoReturn]:
        source = self._source
        while True:
            kind = yield from source.byte()
            if kind == _UPDATE:
                yield from self._update()
            elif kind == _FENCE:
                flags, length = yield from source.unpack(">3xIB")
                yield events.RfbFence(flags, bytes((yield from source.take(length))))
            elif kind == _CUT_TEXT:
                yield (yield from self._cut_text())
            elif kind == _COLOUR_MAP:
                (colours,) = yield from source.unpack(">3xH")
                yield from source.skip(colours * 6)
                yield events.Progress()
            elif kind == _BELL:
                yield events.Progress()
            else:
                raise protocol_error(f"the unknown message type {kind}")

    def _cut_text(self) -> Reading[events.Event]:
        (length,) = yield from self._source.unpack(">3xi")
        if abs(length) > LONGEST_CLIPBOARD:
            yield from self._source.skip(abs(length))
            return events.CutText(None)
        data = bytes((yield from self._source.take(abs(length))))
        if length >= 0:
            return events.CutText(data)
        if len(data) < 4:
            raise protocol_error("a clipboard message without flags")
        return events.ClipboardMessage(int.from_bytes(data[:4]), data[4:])

    def _update(self) -> Reading[None]:
        (count,) = yield from self._source.unpack(">xH")
        yield events.UpdateBegan()
        last = None
        for _ in range(count):
            x, y, width, height, encoding = yield from self._source.unpack(">HHHHi")
            area = Rect(x, y, width, height)
            if decoder := DECODERS.get(encoding):
                if not self._screen.contains(area):
                    size = f"{self._screen.w}x{self._screen.h}"
                    raise protocol_error(f"the rectangle {list(area)}, outside its {size} screen")
                yield from decoder(self._source, area)
                if area.area:
                    last = area
                else:
                    yield events.Progress()
            elif encoding == Pseudo.LAST_RECT:
                break
            else:
                yield (yield from self._pseudo_rectangle(encoding, area))
        yield events.UpdateEnded(last)

    def _pseudo_rectangle(self, encoding: int, area: Rect) -> Reading[events.Event]:
        match encoding:
            case Pseudo.CURSOR:
                if max(area.w, area.h) > _LARGEST_POINTER:
                    raise protocol_error(f"a {area.w}x{area.h} pointer")
                yield from self._source.skip(area.area * 4 + row_length(area.w, 1) * area.h)
                return events.PointerShape(area.w, area.h)
            case Pseudo.POINTER_POSITION | Pseudo.VMWARE_POINTER_POSITION:
                return events.PointerAt(area.x, area.y, encoding != Pseudo.POINTER_POSITION)
            case Pseudo.QEMU_POINTER_MODE:
                return events.PointerMode(absolute=bool(area.x))
            case Pseudo.LOCK_KEYS:
                return events.LockKeys(caps=bool((yield from self._source.byte()) & _CAPS_LOCK))
            case Pseudo.DESKTOP_SIZE:
                return self._resize(area, extended=False)
            case Pseudo.EXTENDED_DESKTOP_SIZE:
                (monitors,) = yield from self._source.unpack(">B3x")
                yield from self._source.skip(monitors * 16)
                return self._resize(area, extended=True)
        raise protocol_error(f"the encoding {encoding}, which was not asked for")

    def _resize(self, area: Rect, *, extended: bool) -> events.Size:
        if not (0 < area.w <= MAX_SIDE and 0 < area.h <= MAX_SIDE):
            raise protocol_error(f"a {area.w}x{area.h} screen; the limit is {MAX_SIDE} a side")
        self._screen = Rect(0, 0, area.w, area.h)
        return events.Size(area.w, area.h, extended)
