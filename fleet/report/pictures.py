"""Screens as pictures inside the page, within a budget that keeps it small enough to mail."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, reduce
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from fleet.errors import FleetError
from fleet.report.account import Outcome
from fleet.report.astray import Astray
from fleet.report.elsewhere import Keeper, keepers
from fleet.report.traces import Traces, expected_from
from fleet.screen import Frame, Rect, from_rgb
from fleet.screen.canvas import frame_of
from fleet.store.history import History
from fleet.store.journal import keeps_screens
from fleet.vision.looks import Look, sort_looks
from fleet.vision.outlines import outline
from fleet.vision.png import scaled_size

_BUDGET_BYTES = 4_000_000
_LONGEST_SIDE = 1440
_MOST_LOOKS = 24
_OUTLINED_WIDTH = 480
_CLOSE_UP = (880, 560)
_ON_WORKER = "screenshot_on_worker"


class Picture(NamedTuple):
    host: str
    uri: str
    size: tuple[int, int]
    """The size of the screen. The picture may be smaller."""


class SideBySide(NamedTuple):
    """The same part of two screens."""

    own: Picture
    usual: Picture
    marks: list[Rect]


def outlines(look: Look) -> tuple[tuple[int, int], list[Rect]]:
    """The size of a small picture of a look, and the strokes that outline its regions there.

    The page scales the strokes with the picture, so they cover nothing at any size.
    """
    bounds = look.frame.bounds
    size = scaled_size(bounds, min(1, _OUTLINED_WIDTH / bounds.w))
    return size, [each for box in look.regions for each in outline(look.frame, box, bounds, size)]


def data_uri(picture: bytes, form: str) -> str:
    return f"data:image/{form};base64,{base64.b64encode(picture).decode()}"


class Gallery:
    """Makes pictures until the size budget is spent, so ask for the important ones first."""

    def __init__(self, history: History, run: str, workers: Sequence[History] = ()) -> None:
        self._run = run
        self._left = _BUDGET_BYTES if keeps_screens() else 0
        self._keepers = keepers(history, run) if keeps_screens() else {}
        self._journals = {run: history} if keeps_screens() else {}
        """The journal of the run and of each shard that can be read here, by id."""
        for shard in {keeper.shard for keeper in self._keepers.values()}:
            for journal in (*workers, history):
                with suppress(FleetError):
                    self._journals[journal.run(shard).row.id] = journal
                    break
        self.elsewhere: dict[str, Keeper] = {
            host: each for host, each in self._keepers.items() if each.shard not in self._journals
        }
        """The hosts whose screens only a worker has."""

    @contextmanager
    def traces(self) -> Iterator[Traces]:
        with ExitStack() as stack:
            journals = self._journals.items()
            by_run = {run: stack.enter_context(journal.trace(run)) for run, journal in journals}
            yield Traces(self._run, by_run, self._keepers)

    def side_by_side(self, astray: Astray) -> SideBySide | None:
        if self._left <= 0:
            return None
        bounds, boxes = astray.own.frame.bounds, [each.box for each in astray.places]
        around = reduce(Rect.joined, boxes).grown(48, 48)
        w, h = map(min, bounds[2:], map(max, around[2:], _CLOSE_UP))
        # What a message is about is usually above it.
        left, top = around.centre[0] - w // 2, around.bottom - h + (h - around.h) // 5
        area = Rect(max(0, min(left, bounds.w - w)), max(0, min(top, bounds.h - h)), w, h)
        own, usual = (
            self._picture(e.host, e.frame.image(area)) for e in (astray.own, astray.usual)
        )
        marks = [Rect(box.x - area.x, box.y - area.y, box.w, box.h).grown(5, 5) for box in boxes]
        return SideBySide(own, usual, marks)

    def last_screen(self, host: Outcome) -> Frame | None:
        """As it failed, or else as it ended."""
        if image := self._as_it_failed(host):
            return frame_of(from_rgb(np.asarray(image)))
        return self._final.get(host.name)

    def at_failure(self, hosts: Sequence[Outcome], most: int) -> list[Picture]:
        """The first few hosts' screens as their steps failed."""
        pictures: list[Picture] = []
        for host in hosts:
            if len(pictures) == most or self._left <= 0:
                break
            if image := self._as_it_failed(host):
                pictures.append(self._picture(host.host or host.name, image))
        return pictures

    def failures_elsewhere(self, hosts: Sequence[Outcome]) -> list[tuple[str, Keeper]]:
        return [
            (host.name, self.elsewhere[host.name])
            for host in hosts
            if host.name in self.elsewhere and _ON_WORKER in _failure_data(host)
        ]

    async def looks(self, hosts: Sequence[str]) -> list[tuple[Look, Picture | None]]:
        """Sort the final screens into looks, largest first. It and the rarest get pictures."""
        if not (frames := {name: self._final[name] for name in hosts if name in self._final}):
            return []
        expected = {
            host: expected_from(host, as_json)
            for run, journal in reversed(self._journals.items())
            for host, as_json in journal.expected_at_end(run).items()
        }
        *rare, usual = await sort_looks(frames, expected)
        pictured = [
            (look, self._picture(look.shown, look.frame.image()))
            if at < _MOST_LOOKS and self._left > 0
            else (look, None)
            for at, look in enumerate((usual, *rare))
        ]
        return sorted(pictured, key=lambda each: -len(each[0].members))

    @cached_property
    def _final(self) -> dict[str, Frame]:
        # The run's own screens override its shards', as it may have been resumed here.
        return {
            host: frame
            for run, journal in reversed(self._journals.items())
            for host, (frame, _) in journal.screens(run, "final").items()
            if run in (self._run, self._shard_of(host))
        }

    def _shard_of(self, host: str) -> str | None:
        return self._keepers[host].shard if host in self._keepers else None

    def _as_it_failed(self, host: Outcome) -> Image.Image | None:
        data = _failure_data(host)
        run = self._shard_of(host.host or host.name) if _ON_WORKER in data else self._run
        path = data.get(_ON_WORKER) or data.get("screenshot")
        if not isinstance(path, str) or run is None or run not in self._journals:
            return None
        # Use only the file's name: the state folder may have moved, even from another system.
        file = self._journals[run].folder_of(run) / PureWindowsPath(path).name
        try:
            with Image.open(file, formats=["PNG"]) as image:
                return image.convert("RGB")
        except (OSError, SyntaxError, ValueError):
            return None

    def _picture(self, host: str, image: Image.Image) -> Picture:
        size, packed = image.size, io.BytesIO()
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        image.save(packed, "WEBP", quality=80, method=2)
        uri = data_uri(packed.getvalue(), "webp")
        self._left -= len(uri)
        return Picture(host, uri, size)


def _failure_data(host: Outcome) -> Mapping[str, Any]:
    return step.result.data if (step := host.failed_step) else {}
