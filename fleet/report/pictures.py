"""Screens as pictures inside the page, within a budget that keeps it small enough to mail."""

from __future__ import annotations

import asyncio
import base64
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, NamedTuple

from fleet.report.account import Outcome
from fleet.store.history import History
from fleet.store.journal import keeps_screens

if TYPE_CHECKING:
    from PIL.Image import Image

    from fleet.vision.looks import Look

_BUDGET_BYTES = 4_000_000
_LONGEST_SIDE = 1440
_MOST_LOOKS = 24


class Picture(NamedTuple):
    host: str
    uri: str
    size: tuple[int, int]
    """Of the screen."""


class Gallery:
    """Ask for the most important pictures first."""

    def __init__(self, history: History, run: str) -> None:
        self._history = history
        self._run = run
        self._left = _BUDGET_BYTES if keeps_screens() else 0

    def at_failure(self, hosts: Sequence[Outcome], most: int) -> list[Picture]:
        """The first few hosts' screens as their steps failed."""
        pictures: list[Picture] = []
        for host in hosts:
            if len(pictures) == most or self._left <= 0:
                break
            step = host.failed_step
            path = step.result.data.get("screenshot") if step else None
            if isinstance(path, str) and (picture := self._from_file(host.name, path)):
                pictures.append(picture)
        return pictures

    def looks(self, hosts: Sequence[str]) -> list[tuple[Look, Picture | None]]:
        """The final screens, the commonest look first. It and the rarest have pictures."""
        screens = self._history.screens(self._run, "final") if keeps_screens() else {}
        if not screens:
            return []
        from fleet.vision.looks import sort_looks

        frames = {name: screens[name][0] for name in hosts if name in screens}
        # On a thread of its own, as this one may be running an event loop already.
        with ThreadPoolExecutor(1) as thread:
            *rare, usual = thread.submit(asyncio.run, sort_looks(frames)).result()
        pictured = [
            (look, self._picture(look.shown, look.frame.image()))
            if at < _MOST_LOOKS and self._left > 0
            else (look, None)
            for at, look in enumerate((usual, *rare))
        ]
        return sorted(pictured, key=lambda each: -len(each[0].members))

    def _from_file(self, host: str, path: str) -> Picture | None:
        from PIL import Image

        # By its name alone: the state folder may have moved, even from another system.
        file = self._history.folder_of(self._run) / PureWindowsPath(path).name
        try:
            with Image.open(file, formats=["PNG"]) as image:
                return self._picture(host, image.convert("RGB"))
        except (OSError, SyntaxError, ValueError):
            return None

    def _picture(self, host: str, image: Image) -> Picture:
        size, packed = image.size, io.BytesIO()
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        image.save(packed, "WEBP", quality=80, method=2)
        uri = f"data:image/webp;base64,{base64.b64encode(packed.getvalue()).decode()}"
        self._left -= len(uri)
        return Picture(host, uri, size)
