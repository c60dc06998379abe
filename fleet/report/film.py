"""The hosts' filmstrips, as data from which the page's script draws them.

Screens are not sent as pictures. Each different tile is sent once, on a sheet, and a screen is a
list of rows of tile numbers. So 200 alike desktops cost little more than one, at full size.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PIL import Image

from fleet.report.account import Outcome, Step
from fleet.report.causes import Failure
from fleet.report.pictures import data_uri
from fleet.report.traces import Traces
from fleet.screen import TILE, Frame, Tile

_BUDGET_BYTES = 3_000_000
_SHEET_SIDE = 16
_MOST_SHEETS = 40
_LARGEST_LOSSLESS = 250_000
_BYTES_PER_NUMBER, _BYTES_PER_STEP = 4, 50
_MOST_STEPS = 60
_FIND_AT_THEIR_END = ("wait", "read")


class Film:
    def __init__(self, traces: Traces, hosts: Sequence[Outcome]) -> None:
        self._traces = traces
        self._hosts = hosts
        self._left = _BUDGET_BYTES
        self._sheets: list[str] = []
        self._unpacked: list[Tile] = []
        self._tiles: dict[Tile, int] = {}
        self._strips: dict[tuple[Tile, ...], int] = {}
        self._frames: dict[tuple[int, ...], int] = {}
        self._shots: dict[str, dict[str, dict[str, Any]]] = {host.name: {} for host in hosts}
        self._last: dict[str, int] = {}

    @property
    def has_room(self) -> bool:
        return self._left > 0 and len(self._sheets) < _MOST_SHEETS

    def add_failure(self, failure: Failure) -> None:
        host, astray = failure.host.name, failure.astray
        for step in reversed(failure.path[-_MOST_STEPS:]):
            self._add_step(host, step)
        if astray and (shot := self._shots[host].get(astray.step.key)):
            shot["usual"] = [self._frame(astray.usual.frame), astray.usual.host]
            shot["places"] = [each.box for each in astray.places]

    def add_host(self, host: Outcome, last_screen: Callable[[Outcome], Frame | None]) -> None:
        """A host that has no trace gets its last screen."""
        for step in host.steps[:_MOST_STEPS]:
            self._add_step(host.name, step)
        if self.has_room and not self._shots[host.name] and (last := last_screen(host)):
            self._last[host.name] = self._frame(last)

    def document(self) -> Mapping[str, Any]:
        self._pack()
        return {
            "sheets": self._sheets,
            "side": _SHEET_SIDE,
            "strips": [[self._tiles[tile] for tile in strip] for strip in self._strips],
            "frames": list(self._frames),
            "hosts": [self._of_host(host) for host in self._hosts] if self._frames else [],
            "cut": not self.has_room or self._traces.was_cut,
        }

    def _of_host(self, host: Outcome) -> dict[str, Any]:
        shots = self._shots[host.name]
        steps = {at: shots[step.key] for at, step in enumerate(host.steps) if step.key in shots}
        return {"steps": steps, "last": self._last.get(host.name)}

    def _add_step(self, host: str, step: Step) -> None:
        wanted = self.has_room and step.key not in self._shots[host]
        if wanted and (shot := self._traces.shot(host, step)):
            frames = [self._frame(shot.before), self._frame(shot.after)]
            self._shots[host][step.key] = {"frames": frames, "target": shot.target}
            if step.result.action in _FIND_AT_THEIR_END:
                self._shots[host][step.key]["found"] = True
            self._left -= _BYTES_PER_STEP

    def _frame(self, frame: Frame) -> int:
        columns = frame.columns
        rows = (frame.tiles[at : at + columns] for at in range(0, len(frame.tiles), columns))
        key = (*frame.size, *map(self._strip, rows))
        self._left -= len(key) * _BYTES_PER_NUMBER * (key not in self._frames)
        return self._frames.setdefault(key, len(self._frames))

    def _strip(self, row: tuple[Tile, ...]) -> int:
        if row not in self._strips:
            self._strips[row] = len(self._strips)
            self._left -= len(row) * _BYTES_PER_NUMBER
            for tile in row:
                if tile not in self._tiles:
                    self._tiles[tile] = len(self._tiles)
                    self._unpacked.append(tile)
                    if len(self._unpacked) == _SHEET_SIDE**2:
                        self._pack()
        return self._strips[row]

    def _pack(self) -> None:
        tiles, self._unpacked = self._unpacked, []
        if not tiles:
            return
        sheet = Image.new("RGB", (_SHEET_SIDE * TILE, -(-len(tiles) // _SHEET_SIDE) * TILE))
        for at, tile in enumerate(tiles):
            picture = Image.frombytes("RGB", (TILE, TILE), tile.data, "raw", "RGBX")
            sheet.paste(picture, (at % _SHEET_SIDE * TILE, at // _SHEET_SIDE * TILE))
        sheet.save(packed := io.BytesIO(), "WEBP", lossless=True, quality=20, method=1)
        if packed.tell() > _LARGEST_LOSSLESS:  # Photographs, as in a wallpaper.
            sheet.save(packed := io.BytesIO(), "WEBP", quality=80, method=2)
        self._sheets.append(data_uri(packed.getvalue(), "webp"))
        self._left -= len(self._sheets[-1])
