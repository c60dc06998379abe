"""Pointer gestures."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fleet.actions import pointer
from fleet.actions.base import InputAction
from fleet.actions.forms.finding import locate_control
from fleet.actions.model import Accepts, Point, Words, default, shortened
from fleet.actions.paths import Paths
from fleet.actions.targets.locating import locate
from fleet.actions.targets.settings import (
    RELATIONS,
    GivenImages,
    Images,
    Targeting,
    describe_images,
    files_of,
    located_images,
)
from fleet.errors import FleetError
from fleet.inventory.host import Capability
from fleet.limb import fence
from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect
from fleet.transport.inputs import Button, ButtonName, Direction, Input, Key, Move, Wheel
from fleet.transport.keys import key_named

# Toolkits start a drag only after seeing the pointer travel with the button down.
_DRAG_MOVES = 10


def _key_list(value: Any) -> Any:
    return value.replace("+", " ").replace(",", " ").split() if isinstance(value, str) else value


class Click(Targeting, InputAction):
    """Click, move, drag or scroll at a position, a text or an image."""

    verb = "click"
    short = ("x", "y")
    target_fields = ("text", "image", "field", *RELATIONS)

    x: int | None = None
    """Pixels from the left edge."""
    y: int | None = None
    """Pixels from the top edge."""
    text: Words | None = None
    """Find this text, waiting for it if need be, and aim at its middle."""
    image: Accepts[Images | None, GivenImages] = default(None)
    """Find this picture, or one of a list or a folder, and aim at its middle."""
    field: Words | None = None
    """Find the control that belongs to this label, and aim at its middle."""
    offset: Point = (0, 0)
    """Aim this far to the right of and below the target."""
    action: Literal["click", "double", "right", "middle", "move", "drag", "scroll"] = "click"
    """The gesture."""
    button: ButtonName = "left"
    """The button for click, double and drag."""
    to: Point | None = None
    """Where a drag ends."""
    direction: Direction = "down"
    """Which way to scroll."""
    clicks: Annotated[int, Field(ge=1, le=100)] = 1
    """How many notches to scroll, or how many times to click."""
    modifiers: Annotated[
        tuple[str, ...], BeforeValidator(_key_list, json_schema_input_type=str | list[str])
    ] = ()
    """Keys to hold during the gesture, such as ctrl or shift."""

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        if (self.x is None) != (self.y is None):
            raise ValueError("needs both x and y")
        named = sum(each is not None for each in (self.x, self.text, self.image, self.field))
        if named > 1 or not (named or self.anchors):
            raise ValueError(
                "needs exactly one target: x and y, or text, or image, or field, "
                "or a place such as right_of"
            )
        if self.x is not None and (self.region or self.index is not None):
            raise ValueError("takes region and index only with a text or an image")
        if self.x is not None and (self.anchors or self.seek or self.optional):
            raise ValueError("takes no seek, optional or relative place with x and y")
        if self.exact and not (self.text or self.field or self.anchors):
            raise ValueError("takes `exact` only with a text, a field or a relative place")
        if (self.action == "drag") != (self.to is not None):
            raise ValueError("takes `to` with `action: drag`, and only then")
        return self

    def needs(self) -> set[Capability]:
        return {Capability.INPUT} if self.x is not None else {Capability.INPUT, Capability.LOOK}

    def detail(self) -> str:
        if words := self.text or self.field:
            target = f'"{shortened(words)}"'
        elif self.image:
            target = describe_images(self.image)
        else:
            target = "" if self.x is None else f"{self.x},{self.y}"
        target = self.with_place(target)
        return target if self.action == "click" else f"{target} ({self.action})"

    def images(self) -> list[str]:
        return [*super().images(), *files_of(self.image)]

    def located(self, paths: Paths) -> Self:
        image = located_images(self.image, paths) if self.image else None
        located = super().located(paths)
        return located.model_copy(update={"image": image}) if image else located

    def check(self) -> None:
        super().check()
        for name in self.modifiers:
            key_named(name)

    async def perform(self, context: ActionContext) -> None:
        await context.desktop()
        if self.x is not None and self.y is not None:
            seen = context.handle.planned_on(self.generation) if self.fence else context.frame()
            await _make_gesture(self, context, seen, Rect(self.x, self.y, 0, 0))
            return
        while located := await self._locate(context):
            frame, box = located
            context.data["box"] = list(box)
            pointer.warn_of_dialog(context, frame, box)
            try:
                await _make_gesture(self, context, frame, box)
            except FleetError as error:
                if error.code not in fence.FENCE_CODES or context.sent or context.remaining <= 0:
                    raise
            else:
                if label := context.data.get("part_of"):
                    context.warn([f'the text is only a part of the label "{shortened(label)}"'])
                return

    async def _locate(self, context: ActionContext) -> tuple[Frame, Rect] | None:
        if self.field:
            control = await locate_control(context, self, self.field)
            return control and (control[0], control[1].box)
        located = await locate(context, self, self.text, self.image)
        return (located.frame, located.match.box) if located else None


async def _make_gesture(click: Click, context: ActionContext, seen: Frame, target: Rect) -> None:
    start = target.centre[0] + click.offset[0], target.centre[1] + click.offset[1]
    await pointer.send_gesture(
        context, _gesture_inputs(click, *start), seen, [start, *filter(None, [click.to])], target,
        fenced=click.fence,
    )  # fmt: skip
    context.data.update(x=start[0], y=start[1])
    # With `expect`, seeing the effect confirms arrival, which saves a round trip.
    if not click.expect:
        await context.confirm()


def _gesture_inputs(click: Click, x: int, y: int) -> list[list[Input]]:
    """The gesture's inputs, grouped into writes. Only a drag takes more than one write."""
    modifiers = [key_named(name) for name in click.modifiers]
    opening: list[Input] = [Move(x, y), *(Key(name, True) for name in modifiers)]
    closing: list[Input] = [Key(name, False) for name in reversed(modifiers)]
    button: ButtonName = click.action if click.action in ("right", "middle") else click.button
    down, up = Button(button, True), Button(button, False)
    if click.to:
        dx, dy = click.to[0] - x, click.to[1] - y
        steps = range(1, _DRAG_MOVES + 1)
        moves: list[list[Input]] = [
            [Move(x + dx * n // _DRAG_MOVES, y + dy * n // _DRAG_MOVES)] for n in steps
        ]
        return [[*opening, down], *moves, [up, *closing]]
    presses = {"move": 0, "double": 2}.get(click.action, 1)
    once: list[Input] = [Wheel(click.direction)] if click.action == "scroll" else [down, up]
    return [opening + once * presses * click.clicks + closing]
