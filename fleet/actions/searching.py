"""Finding a text or an image on one frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fleet.actions.conditions.condition import Condition
from fleet.actions.model import Region, area_of, shortened
from fleet.actions.targets.settings import Images, Placed, files_of
from fleet.errors import Code, FleetError
from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect
from fleet.vision.match import Match, in_reading_order
from fleet.vision.negation import Denial, denial

if TYPE_CHECKING:
    from fleet.vision.places import Place

_AMBIGUOUS_ANCHOR_HINT = "Give more of its words, or a `region` that holds it only once."


class CannotTell(FleetError):
    """The text that a place is relative to is missing or not unique, so the place is unknown."""


@dataclass(slots=True)
class Search:
    """One look for one thing on one frame."""

    context: ActionContext
    frame: Frame
    where: Placed
    thorough: bool = False
    parts: dict[Rect, str] = field(default_factory=dict)
    """For each text or anchor that was found only as a part of a label, that label."""
    anchors: dict[str, Rect] = field(default_factory=dict)

    async def targets(self, text: str | None, images: Images | None) -> list[Match]:
        """What a pointer may aim at, in reading order. Whole labels come before parts."""
        if text is None:
            return await self.in_place(await self._pictures(images))
        region = self.where.region
        if not (self.thorough or self.where.anchors):
            found = await self.texts(text, region, Denial.CERTAIN, by_outline=True)
            if whole := [each for each in found if each.whole]:
                return whole
        found = await self.in_place(await self.texts(text, region, Denial.CERTAIN))
        whole = [each for each in found if each.whole]
        return whole if whole or self.where.exact else found

    async def sightings(self, condition: Condition) -> list[Match]:
        """Where a condition's text or image shows."""
        text = condition.text or condition.text_gone
        if text is None:
            return await self.in_place(
                await self._pictures(condition.image or condition.image_gone)
            )
        # A text that may be denied proves neither that it is there nor that it is gone.
        least = Denial.CERTAIN if condition.text_gone else Denial.POSSIBLE
        found = await self.in_place(await self.texts(text, condition.region, least))
        return [each for each in found if each.whole or not condition.exact]

    async def nearest_things(self, *, to_read: bool = False) -> list[Match]:
        """The nearest thing in the place, or several if they are equally near."""
        place, area = await self._place(), area_of(self.where.region, self.frame)
        things = [
            each
            for each in await place.things(to_read=to_read)
            if area is None or area.has_point(*each.box.centre)
        ]
        if not things:
            return []
        along, across = place.distance(things[0].box)
        return in_reading_order(
            each
            for each in things
            if place.distance(each.box)[0] <= along + 2
            and place.distance(each.box)[1] <= across + 2
        )

    async def in_place(self, matches: list[Match]) -> list[Match]:
        return await (await self._place()).keep(matches) if self.where.anchors else matches

    async def _place(self) -> Place:
        from fleet.vision.places import Place

        for relation, text in self.where.anchors.items():
            self.anchors[relation] = await self._anchor(text)
        return Place(self.frame, self.anchors, self.context.host.languages, self.thorough)

    async def _anchor(self, text: str) -> Rect:
        # The region is about the target. It applies to the anchor too, if the anchor is in it.
        region, name = self.where.region, f'"{shortened(text)}"'
        found = await self.texts(text, region) or (await self.texts(text, None) if region else [])
        whole = [each for each in found if each.whole]
        found = whole if whole or self.where.exact else found
        if not found:
            raise CannotTell(Code.NOT_FOUND, f"{name} is not on the screen", data={"anchor": text})
        if len(found) > 1:
            error = ambiguous(name, found)
            raise CannotTell(error.code, error.message, _AMBIGUOUS_ANCHOR_HINT, data=error.data)
        return found[0].box

    async def texts(
        self,
        text: str,
        region: Region | None,
        denied: Denial | None = None,
        *,
        by_outline: bool = False,
    ) -> list[Match]:
        """Every place that has the text, except where its denial is at least `denied`.

        `by_outline` is quicker, but finds either all whole labels or nothing.
        """
        from fleet.vision.surroundings import surroundings
        from fleet.vision.text import find_all_text, find_by_outline

        frame, languages, matches = self.frame, self.context.host.languages, []
        area = area_of(region, frame)
        for match in await (
            find_by_outline(frame, text, area, languages)
            if by_outline
            else find_all_text(frame, text, area, languages=languages, thorough=self.thorough)
        ):
            around = await surroundings(frame, match, languages, thorough=self.thorough)
            # The line above may be a label of its own, so a negation there is never certain.
            wrapped = denial([*around.line_above, *around.before], text, around.after)
            own = denial(around.before, text, around.after)
            if denied is None or max(own, min(wrapped, Denial.POSSIBLE)) < denied:
                matches.append(replace(match, whole=around.fills_label))
                if not around.fills_label:
                    self.parts[match.box] = around.label
        return matches

    async def _pictures(self, images: Images | None) -> list[Match]:
        from fleet.vision.images import find_any_image, load_template

        templates = [await load_template(Path(file)) for file in files_of(images)]
        return await find_any_image(self.frame, templates, area_of(self.where.region, self.frame))


async def shown(
    context: ActionContext, frame: Frame, condition: Condition, *, thorough: bool = False
) -> list[Match]:
    """Where a condition's text or image shows. `thorough` is for the last word on a frame."""
    # A search that has begun may finish past the deadline.
    with context.deadline_paused(uses_up_timeout=True):
        try:
            return await Search(context, frame, condition, thorough).sightings(condition)
        except CannotTell as error:
            if error.code is Code.NOT_FOUND and (condition.text or condition.image):
                return []
            raise


async def find(
    context: ActionContext,
    frame: Frame,
    text: str | None,
    images: Images | None,
    where: Placed,
    *,
    thorough: bool = False,
) -> list[Match]:
    """The targets on one frame, in reading order."""
    with context.deadline_paused(uses_up_timeout=True):
        return await Search(context, frame, where, thorough).targets(text, images)


def ambiguous(name: str, matches: Sequence[Match]) -> FleetError:
    places = ", ".join(f"{x},{y}" for x, y in (each.box.centre for each in matches[:10]))
    message = f"{name} is on the screen {len(matches)} times: at {places}"
    return FleetError(Code.AMBIGUOUS, message, data=listed(matches))


def listed(matches: Sequence[Match]) -> dict[str, Any]:
    """The data of an error that names several matches."""
    return {
        "matches": [
            {"x": box.centre[0], "y": box.centre[1], "box": list(box), "text": text}
            for box, text in ((each.box, each.text) for each in matches)
        ]
    }


async def nearest(
    context: ActionContext, frame: Frame, text: str | None, region: Region | None
) -> tuple[str, dict[str, Any]]:
    """A sentence to append and the data for it, which name the texts most like a missing one."""
    if text is None:
        return "", {}
    from fleet.vision.text import nearest_texts

    with context.deadline_paused():
        texts = await nearest_texts(
            frame, text, area_of(region, frame), languages=context.host.languages
        )
    listed = ", ".join(f'"{each}"' for each in texts)
    return f"; the nearest texts are {listed}" if texts else "", {"nearest": texts}
