"""Reading the text on the screen, or one value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from fleet.actions import searching
from fleet.actions.forms.finding import find_controls
from fleet.actions.model import Region, Words, area_of, shortened
from fleet.actions.screen import Looking
from fleet.actions.targets.locating import locate_with
from fleet.actions.targets.settings import RELATIONS, Targeting
from fleet.documents.fields import Text
from fleet.errors import Code, FleetError
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext
from fleet.redact import MASK, secret_pieces
from fleet.screen import Frame, Rect
from fleet.vision.match import Doubt, Match

if TYPE_CHECKING:
    from fleet.vision.values import Value


def _regular_expression(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return pattern


class Read(Targeting, Looking):
    """Read the text on the screen, or one value.

    Gives `data.text`, `data.words` with their boxes, and `data.doubtful`. With a field, a pattern
    or a relative place, it waits for that and gives `data.value`.
    """

    verb = "read"
    output_field = "text"
    target_fields = ("field", "pattern", *RELATIONS)

    region: Region | None = None
    """Only this part: x, y, width, height."""
    field: Words | None = None
    """Read the control that belongs to this label."""
    pattern: Annotated[Text, Field(min_length=1), AfterValidator(_regular_expression)] | None = None
    """A regular expression that the value must fit. It settles O or 0, I or l or 1, and case."""

    @model_validator(mode="after")
    def _has_a_target(self) -> Self:
        if not self._reads_value and (self.seek or self.optional or self.index is not None):
            raise ValueError("takes seek, optional and index only with a field, pattern or place")
        if self.exact and not (self.field or self.anchors):
            raise ValueError("takes `exact` only with a field or a relative place")
        return self

    @property
    def _reads_value(self) -> bool:
        return bool(self.field or self.pattern or self.anchors)

    @property
    def changes_machine(self) -> bool:
        return self.seek

    def needs(self) -> set[Capability]:
        return {Capability.LOOK, Capability.INPUT} if self.seek else {Capability.LOOK}

    def detail(self) -> str:
        pattern = shortened(self.pattern or "")
        return self.with_place(
            f'{pattern} "{shortened(self.field)}"' if self.field else pattern
        ).strip()

    async def perform(self, context: ActionContext) -> None:
        if not self._reads_value:
            frame = await self.look(context)
            await _report_words(context, frame, area_of(self.region, frame))
            return
        values: dict[Rect, Value] = {}
        name = f"a text that fits {shortened(self.pattern)}" if self.pattern else "a value"
        name += f' in "{shortened(self.field)}"' if self.field else ""
        find = partial(self._find, values)
        if (located := await locate_with(context, self, find, name, self.field)) is None:
            context.data["value"] = None
            return
        frame, value = located.frame, values[located.match.box]
        self.show(context, frame)
        secret = await _report_words(context, frame, value.box, hidden=located.match.text == MASK)
        text = MASK if secret or secret_pieces(value.text.split()) else value.text
        doubtful = [] if text == MASK else _described(value.doubtful)
        context.data.update(text=text, box=list(value.box), doubtful=doubtful)
        if self.pattern and value.doubtful:
            message = f'"{shortened(text)}" fits the pattern, but so does another reading of it'
            hint = "Say in the pattern which places hold digits and which hold letters."
            raise FleetError(Code.AMBIGUOUS, message, hint)
        context.data["value"] = text

    async def _find(self, values: dict[Rect, Value], search: searching.Search) -> list[Match]:
        """The values on one frame. Each is also put into `values`, under its box."""
        from fleet.vision.values import read_pattern, read_value

        frame, languages = search.frame, search.context.host.languages
        areas = await self._areas(search)
        found: list[Value] = []
        for area in [area_of(self.region, frame) or frame.bounds] if areas is None else areas:
            if self.pattern:
                found += await read_pattern(frame, self.pattern, area, languages=languages)
            else:
                found.append(await read_value(frame, area, languages=languages))
        values.update((each.box, each) for each in found)
        # An error lists these matches, so they must not show a secret.
        matches = [
            Match(each.box, MASK if await _shows_secret(search, each.box) else each.text)
            for each in found
        ]
        return await search.in_place(matches) if areas is None else matches

    async def _areas(self, search: searching.Search) -> list[Rect] | None:
        """Where the value may be. None if a pattern is to be looked for everywhere, or in a row."""
        if self.field:
            return [each.text_area for each in await find_controls(search, self.field)]
        if self.pattern and self.anchors.keys() <= {"row"}:
            return None
        return [each.box for each in await search.nearest_things(to_read=True)]


async def _shows_secret(search: searching.Search, box: Rect) -> bool:
    """A pattern may pick a piece out of a secret, so the whole line is checked."""
    from fleet.vision.text import read

    line = Rect(0, box.y, search.frame.width, box.h)
    words = (await read(search.frame, line, languages=search.context.host.languages)).words
    return any(words[at].box.overlaps(box) for at in secret_pieces([each.text for each in words]))


async def _report_words(
    context: ActionContext, frame: Frame, area: Rect | None, *, hidden: bool = False
) -> bool:
    """True if a secret was among them. `hidden` says that they are all pieces of one."""
    from fleet.vision.text import read

    with context.deadline_paused():
        reading = await read(frame, area, languages=context.host.languages)
    text, words = reading.text, [word.text for word in reading.words]
    secret = set(range(len(words))) if hidden else secret_pieces(words)
    for at in secret:
        text, words[at] = text.replace(words[at], MASK), MASK
    context.data["text"] = text
    context.data["words"] = [
        {"text": said, "box": list(word.box), "confidence": round(word.confidence, 2)}
        for said, word in zip(words, reading.words, strict=True)
    ]
    context.data["doubtful"] = [] if secret else _described(reading.doubtful)
    return hidden or bool(secret)


def _described(doubts: Sequence[Doubt]) -> list[dict[str, Any]]:
    return [{"at": each.at, "char": each.char, "others": list(each.others)} for each in doubts]
