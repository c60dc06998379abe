"""Numbered marks, and a click by such a number.

A number stands for a thing, such as the text "Save", and not for a place. It is the same in every
picture that one agent gets, and is never given to anything else. So a click by number cannot mean
something else on another machine or after another picture: there, the thing is found or it is not.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from cachetools import FIFOCache
from pydantic import Field, InstanceOf

from fleet.actions import Click, pointer
from fleet.actions.fenced import until_allowed
from fleet.errors import Code, FleetError, bad_request
from fleet.limb import fence
from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect

if TYPE_CHECKING:
    from fleet.serve.mcp.marking import Identity, Thing

_MOST_KEPT = 5000
_SIGHTINGS_KEPT = 8


@dataclass(slots=True)
class Mark:
    number: int
    identity: Identity
    name: str
    sightings: deque[tuple[Thing, bytes | None]] = field(
        default_factory=partial(deque, maxlen=_SIGHTINGS_KEPT)
    )
    """Where it was pictured, and a digest of the pixels that it was known by."""

    async def place_on(self, frame: Frame, languages: Sequence[str]) -> Rect | None:
        from fleet.serve.mcp.marking import things_on  # It loads OpenCV.

        # Most members of a group have the very same pixels there, and need not be read.
        for thing, digest in self.sightings:
            if _digest(frame, thing) == digest:
                return thing.box
        things = await things_on(frame, languages)
        return next((each.box for each in things if each.identity == self.identity), None)


class Marks:
    """The marks that one agent was shown."""

    def __init__(self) -> None:
        self._marks: FIFOCache[Identity, Mark] = FIFOCache(_MOST_KEPT)
        self._numbers = count(1)

    def mark_of(self, thing: Thing, frame: Frame) -> Mark:
        known = self._marks.pop(thing.identity, None)
        mark = known or Mark(next(self._numbers), thing.identity, thing.name)
        if (sighting := (thing, _digest(frame, thing))) not in mark.sightings:
            mark.sightings.appendleft(sighting)
        self._marks[thing.identity] = mark
        return mark

    def target(self, number: int) -> dict[str, Any]:
        """The fields that aim a `MarkClick` at this mark."""
        for mark in self._marks.values():
            if mark.number == number:
                return {"mark": mark, "text": mark.name}
        raise bad_request(
            f"you were shown no mark {number}.",
            "Call dvv_screen or dvv_group_screen with `marks`.",
        )


class MarkClick(Click):
    """A click on a mark. Unlike a text, a mark was chosen from a picture, which must still hold."""

    mark: InstanceOf[Mark] = Field(exclude=True)

    def texts(self) -> list[str]:
        return [text for text in super().texts() if text != self.text]

    async def _locate(self, context: ActionContext) -> tuple[Frame, Rect] | None:
        seen = context.handle.planned_on(self.generation)
        await pointer.park(context)
        await until_allowed(context, partial(fence.check, context.screen, seen))
        frame = context.frame()
        with context.deadline_paused():
            box = await self.mark.place_on(frame, context.host.languages)
        if self.optional:
            context.data["found"] = box and list(box)
        elif box is None:
            raise FleetError(
                Code.NOT_FOUND,
                f'mark {self.mark.number}, "{self.mark.name}", is not on this screen',
                "Call dvv_screen with `marks` to see what is there.",
            )
        return box and (frame, box)


def _digest(frame: Frame, thing: Thing) -> bytes | None:
    if not frame.bounds.contains(thing.box):
        return None
    return frame.content_key(thing.evidence.clipped(frame.bounds))
