"""A saved look is two files: `NAME.png`, and `NAME.yaml` with the areas that may differ from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fleet.documents.fields import Duration
from fleet.documents.text import Place, error_at, read_text
from fleet.documents.validation import validate
from fleet.documents.yaml import parse_yaml
from fleet.screen import MAX_SIDE, Frame, Rect, from_rgb
from fleet.screen.canvas import frame_of

Holds = Literal["clock", "name", "anything"]

_HINT = "Save it again with `fleet looks PATTERN --save NAME`."
_HEADING = """\
# A screen has this look if it equals {name}.png outside these areas.
#   box:    x, y, width and height
#   holds:  clock (a time or a date), name (the host's own) or anything
#   ticks:  how often the area changes. If it stands still, the screen is frozen.
format: 1
"""


class Area(NamedTuple):
    box: Rect
    holds: Holds = "anything"
    ticks: float | None = None
    """The most seconds between two changes, on a screen that is alive."""
    remark: str = ""
    """Why it was added. It is written as a comment, and not read back."""


@dataclass(frozen=True, slots=True, eq=False)
class SavedLook:
    name: str
    frame: Frame
    areas: Sequence[Area] = ()


_Corner = Annotated[int, Field(ge=0)]
_Side = Annotated[int, Field(gt=0)]


class _WrittenArea(BaseModel):
    model_config = ConfigDict(extra="forbid")

    box: tuple[_Corner, _Corner, _Side, _Side]
    holds: Holds = "anything"
    ticks: Annotated[Duration, Field(gt=0)] | None = None


class _Written(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    areas: list[_WrittenArea] | None = None


def load(file: Path) -> SavedLook:
    """Read a look from its `.yaml` file and the picture beside it. This blocks."""
    try:
        stats = [each.stat() for each in (file, file.with_suffix(".png"))]
    except OSError as error:
        problem = f"cannot be read: {error.strerror}."
        raise error_at(Place(str(error.filename)), problem, _HINT) from None
    return _load(file, tuple((each.st_ino, each.st_mtime_ns, each.st_size) for each in stats))


def as_yaml(look: SavedLook) -> str:
    lines = ["areas:" if look.areas else "areas: []"]
    for box, holds, ticks, remark in look.areas:
        rate = f", ticks: {ticks:g}s" if ticks else ""
        comment = f"  # {remark}" if remark else ""
        lines.append(f"  - {{box: {list(box)}, holds: {holds}{rate}}}{comment}")
    return _HEADING.format(name=look.name) + "\n".join(lines) + "\n"


@lru_cache(maxsize=64)
def _load(file: Path, version: object) -> SavedLook:
    place = Place(str(file))
    document = parse_yaml(read_text(file), str(file))
    written = validate(_Written, document or {}, place=place, what="a look")
    frame = _picture(file.with_suffix(".png"))
    areas = []
    for each in written.areas or ():
        if not (box := Rect(*each.box).clipped(frame.bounds)).area:
            problem = f"the area {list(each.box)} is off the {frame.width}x{frame.height} picture."
            raise error_at(place, problem, "Correct its `box`, or delete it.")
        areas.append(Area(box, each.holds, each.ticks))
    return SavedLook(file.stem, frame, areas)


def _picture(file: Path) -> Frame:
    from PIL import Image

    try:
        with Image.open(file, formats=["PNG"]) as image:
            if max(image.size) > MAX_SIDE:
                raise error_at(Place(str(file)), "is larger than any screen.", _HINT)
            pixels = from_rgb(np.asarray(image.convert("RGB")))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise error_at(Place(str(file)), "cannot be read as a PNG picture.", _HINT) from None
    return frame_of(pixels)
