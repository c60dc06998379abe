"""Waiting for an action's one target."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from fleet.actions import pointer, searching
from fleet.actions.base import Action
from fleet.actions.model import shortened
from fleet.actions.searching import CannotTell, Search
from fleet.actions.targets.settings import Images, Targeting, describe_images
from fleet.actions.waiting import handled_interruption
from fleet.errors import Code, FleetError
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext
from fleet.redact import MASK, secret_pieces
from fleet.screen import Frame
from fleet.vision.match import Match

Finder = Callable[[Search], Awaitable[list[Match]]]

# A second reading is slow. It is made when the screen is still, and ever more rarely.
_FIRST_SECOND_READING = 0.5
_STILL_SECONDS = 0.3
_LONGEST_WAIT_FOR_STILLNESS = 2.0


class Located(NamedTuple):
    frame: Frame
    match: Match


async def locate(
    context: ActionContext,
    settings: Targeting,
    text: str | None = None,
    images: Images | None = None,
) -> Located | None:
    """Wait until exactly one target shows, or raise NOT_FOUND or AMBIGUOUS.

    With no text and no images, the target is the nearest thing in the place that `settings` name.
    None means that an optional target is not there. The action must then return at once.
    """

    async def find(search: Search) -> list[Match]:
        return await (search.targets(text, images) if text or images else search.nearest_things())

    name = f'"{shortened(text)}"' if text else describe_images(images) if images else "something"
    return await locate_with(context, settings, find, name, text)


async def locate_with(
    context: ActionContext, settings: Targeting, find: Finder, name: str, text: str | None = None
) -> Located | None:
    """Like `locate`, for any way of finding. An error names the texts that are most like `text`."""
    await context.desktop()
    if settings.seek:
        context.require([Capability.INPUT])
    if isinstance(settings, Action) and settings.changes_machine:
        await pointer.park(context)
    locator = _Locator(context, settings, find, settings.with_place(name))
    if settings.seek:
        located = await locator.seek(next(iter(settings.anchors.values()), text or ""))
    else:
        located = await (locator.look_twice() if settings.optional else locator.wait())
    if located is None and not settings.optional:
        raise await locator.not_found(text)
    if settings.optional:
        context.data["found"] = list(located.match.box) if located else None
    context.data.pop("part_of", None)
    if located and locator.part_of:
        words = locator.part_of.split()
        context.data["part_of"] = MASK if secret_pieces(words) else locator.part_of
    return located


@dataclass(slots=True)
class _Locator:
    context: ActionContext
    settings: Targeting
    find: Finder
    name: str
    matches: list[Match] = field(default_factory=list)
    missing_anchor: str | None = None
    part_of: str | None = None
    """The longer label that the target, or its anchor, was only a part of."""

    async def look(self, *, thorough: bool = False) -> Located | None:
        context, index = self.context, self.settings.index
        frame = context.searched = context.frame()
        search = Search(context, frame, self.settings, thorough)
        self.matches, self.missing_anchor = [], None
        try:
            # A search that has begun may finish past the deadline.
            with context.deadline_paused(uses_up_timeout=True):
                self.matches = await self.find(search)
        except CannotTell as error:
            if error.code is not Code.NOT_FOUND:
                raise
            self.missing_anchor = error.data["anchor"]
        if len(self.matches) > 1 and index is None:
            raise searching.ambiguous(self.name, self.matches)
        if not -len(self.matches) <= (index or 0) < len(self.matches):
            return None
        match = self.matches[index or 0]
        boxes = (match.box, *search.anchors.values())
        self.part_of = next((search.parts[box] for box in boxes if box in search.parts), None)
        return Located(frame, match)

    async def look_twice(self) -> Located | None:
        return await self.look() or await self.look(thorough=True)

    async def wait(self) -> Located | None:
        context, began = self.context, time.monotonic()
        due, searched, reread = _FIRST_SECOND_READING, None, None
        while context.remaining > 0:
            frame, now = context.frame(), time.monotonic()
            late = now - began - due
            still = now - frame.received >= _STILL_SECONDS or late >= _LONGEST_WAIT_FOR_STILLNESS
            if frame is not searched:
                if located := await self.look():
                    return located
                searched = frame
                await handled_interruption(context)
            else:
                await context.pause(context.remaining)
            if late >= 0 and still and frame is not reread:
                if located := await self.look(thorough=True):
                    return located
                due, reread = 2 * (time.monotonic() - began), frame
        return await self.look_twice()

    async def seek(self, sought: str) -> Located | None:
        """A part of a label is taken only when the whole list has no label that matches whole."""
        from fleet.actions.targets.seeking import Seeker  # It loads the readers.

        saw_a_part = False
        for takes_parts in (False, True):
            seeker = Seeker(self.context, self.settings.region, sought)
            while True:
                located = await self.look()
                if located and (takes_parts or not self.part_of):
                    return located
                saw_a_part |= located is not None
                if not (await handled_interruption(self.context) or await seeker.show_more()):
                    break
            if self.context.remaining <= 0 or not saw_a_part:
                break
        located = await self.look_twice()
        return None if self.part_of and self.context.remaining <= 0 else located

    async def not_found(self, text: str | None) -> FleetError:
        context, name, index = self.context, self.name, self.settings.index
        if self.matches and index is not None:
            message = f"{name} has {len(self.matches)} matches, so none has index {index}"
            data = searching.listed(self.matches)
            return FleetError(Code.NOT_FOUND, message, "`index` counts from 0.", data=data)
        if self.settings.seek and context.remaining > 0:
            message = f"{name} did not show, though every pane was scrolled to its end"
        else:
            message = f"{name} was not on the screen within {context.timeout:g} s"
        if self.missing_anchor:
            text = self.missing_anchor
            message += f': "{shortened(text)}" is not there'
        sentence, data = await searching.nearest(
            context, context.frame(), text, self.settings.region
        )
        return FleetError(Code.NOT_FOUND, message + sentence, data=data)
