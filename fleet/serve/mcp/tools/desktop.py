"""Looking at a desktop, and acting on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from fleet import actions
from fleet.actions.model import Point
from fleet.actions.ui import Op
from fleet.documents.fields import Text
from fleet.errors import Code, bad_request
from fleet.inventory.host import Capability
from fleet.results import HostResult, Status
from fleet.serve.mcp import schemas
from fleet.serve.mcp.agent import Agent
from fleet.serve.mcp.marks import MarkClick
from fleet.serve.mcp.pictures import PictureOptions, capture, show_one
from fleet.serve.mcp.reply import Reply, of_one, row_of
from fleet.serve.mcp.tools.base import (
    ActingTool,
    Box,
    LimbChoice,
    LimbTool,
    Milliseconds,
    PictureAfter,
    Row,
    Scale,
    TextOrObject,
)
from fleet.serve.mcp.tools.forms import Targeting
from fleet.serve.mcp.tools.shell import note_exits
from fleet.transport.inputs import ButtonName, Direction

Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]

_ELEMENT_KEYS = ("name", "label", "role", "id", "class")


class Screen(LimbChoice):
    """Get a picture of a desktop. Input is refused before you have, or if it has changed since."""

    tool = "dvv_screen"
    effect = "reads"
    needs = (Capability.LOOK,)

    form: Literal["full", "region", "damage-crop"] | None = None
    """damage-crop shows only what changed."""
    region: Box | None = None
    scale: Scale | None = None
    marks: bool = False
    """Number its texts and controls, for a click by `mark`."""

    @model_validator(mode="after")
    def _region_with_its_form(self) -> Self:
        if self.form and (self.form == "region") != (self.region is not None):
            raise ValueError("takes `region` with the form `region`, and only then")
        return self

    @property
    def picture_options(self) -> PictureOptions:
        damage_only = self.form == "damage-crop"
        return PictureOptions(self.scale, self.region, damage_only=damage_only, marks=self.marks)

    async def call(self, agent: Agent) -> Reply:
        name = self.limb(agent)
        results, frames = await capture(agent, [name], self.picture_options)
        reply = of_one(row_of(name, results[name], self.tool))
        if frames:
            about, reply.pictures = await show_one(agent, name, frames[name], self.picture_options)
            reply.document |= about
        return reply


class Input(ActingTool):
    needs = (Capability.INPUT,)
    is_fenced = True

    generation: int | None = None
    """Of the picture planned on. By default, your last."""

    def built(self, kind: type[actions.Action], **fields: Any) -> actions.Action:
        return super().built(kind, generation=self.generation, **fields)


class Click(Targeting, Input):
    """Click, move, drag or scroll at a text, a field's label, a mark, or x, y in screen pixels.

    Prefer the first three, which are found on each machine's own screen.
    """

    tool = "dvv_click"

    text: str | None = None
    field: str | None = None
    mark: int | None = None
    image: SkipJsonSchema[str | list[str] | None] = None
    offset: SkipJsonSchema[Point | None] = None
    x: Coordinate | None = None
    y: Coordinate | None = None
    scale: Annotated[float, Field(ge=0.001, le=4)] | None = None
    """Give imageSpace's if x, y are read off a smaller whole-screen picture."""
    action: Literal["click", "double", "right", "middle", "move", "drag", "scroll"] = "click"
    to_x: Coordinate | None = None
    to_y: Coordinate | None = None
    button: ButtonName | None = None
    direction: Direction | None = None
    clicks: int | None = None
    modifiers: list[str] | None = None

    @model_validator(mode="after")
    def _drag_has_an_end(self) -> Self:
        if {self.to_x is not None, self.to_y is not None} != {self.action == "drag"}:
            raise ValueError("takes toX and toY with the action `drag`, and only then")
        others: tuple[Any, ...] = (self.x, self.y, self.text, self.field, self.image)
        others += tuple(each for name, each in self.target.items() if name != "optional")
        if self.mark is not None and any(each is not None and each is not False for each in others):
            raise ValueError("takes `mark` with no other target or place")
        return self

    async def on(self, agent: Agent, names: Sequence[str]) -> list[Row]:
        limbs = {name: agent.limbs[name] for name in names if name in agent.limbs}
        if self.scale and any(limb.crop_scale == self.scale for limb in limbs.values()):
            raise bad_request(
                "`scale` is for a picture of the whole screen, but your last was of a part.",
                "Call dvv_click with screen pixels: imageSpace.region's x, y plus point / scale.",
            )
        x, y, to_x, to_y = (
            None if each is None else round(each / (self.scale or 1))
            for each in (self.x, self.y, self.to_x, self.to_y)
        )
        gesture = {
            **self.model_dump(include={"action", "button", "direction", "clicks", "modifiers"}),
            "offset": self.offset,
            "to": (to_x, to_y) if self.action == "drag" else None,
        }
        if self.mark is not None:
            target = {**agent.marks.target(self.mark), "optional": self.optional}
        else:
            named = {"text": self.text, "field": self.field, "image": self.image}
            target = {"x": x, "y": y, **named, **self.target}
        kind = actions.Click if self.mark is None else MarkClick
        unscaled = x is not None and self.scale is None
        fitted = {name: limb.fitted_scale for name, limb in limbs.items() if unscaled}
        rows = await self.perform(agent, names, kind, **gesture, **target)
        for row in rows:
            if scale := not row["error"] and fitted.get(row["limbId"]):
                warning = f"x and y were taken as screen pixels; your picture's `scale` was {scale}"
                row["data"]["warnings"] = [*row["data"].get("warnings", ()), warning]
        return rows


class Type(Input):
    """Type where the focus is. A newline is Enter. For a labelled field, use dvv_fill."""

    tool = "dvv_type"
    performs = actions.Type
    settles_itself = True

    text: str
    wpm: float | None = None


class Key(Input):
    """Press keys, such as Enter or ctrl+alt+Delete. Spaces separate chords."""

    tool = "dvv_key"
    performs = actions.Key

    keys: str | list[str]


class Wait(PictureAfter, LimbTool):
    """Wait for a screen or a terminal. After timeoutMs (8000) it gives `settled: false`."""

    tool = "dvv_wait"
    effect = "reads"
    returns_machine_text = True
    settles_itself = True

    until: Literal[
        "connected", "screen-stable", "screen-changed", "text", "text-gone", "idle", "exit"
    ]
    text: str | None = None
    quiet_ms: Milliseconds = 750
    timeout_ms: Annotated[Milliseconds, Field(gt=0)] = 8000

    @model_validator(mode="after")
    def _text_with_its_kinds(self) -> Self:
        if self.until.startswith("text") != (self.text is not None):
            raise ValueError("takes `text` with until `text` or `text-gone`, and only then")
        return self

    async def on(self, agent: Agent, names: Sequence[str]) -> list[Row]:
        desktops = any(agent.host(name).has_desktop for name in names)
        timeout, quiet = self.timeout_ms / 1000, self.quiet_ms / 1000
        if self.until == "exit" or (self.until in ("text", "idle") and not desktops):
            quiet = timeout if self.until == "exit" else quiet
            action = self.built(actions.Term, until=self.text, settle=quiet, timeout=timeout)
            over = {name for name in names if self._is_over(agent, name)}
        else:
            conditions: dict[str, dict[str, Any]] = {
                "text": {"text": self.text},
                "text-gone": {"text_gone": self.text},
                "idle": {"until": "screen-stable"},
            }
            condition, over = conditions.get(self.until, {"until": self.until}), set()
            action = self.built(actions.Wait, **condition, settle=quiet, timeout=timeout)
        results = await agent.perform([name for name in names if name not in over], action)
        rows = [self._row(name, results.get(name)) for name in names]
        note_exits(agent, rows)
        return rows

    def _is_over(self, agent: Agent, name: str) -> bool:
        """Whether dvv_term_send has already received what this call waits for."""
        if (limb := agent.limbs.get(name)) is None:
            return False
        if self.until == "exit":
            return limb.shell_exited
        return bool(self.text and self.text in limb.answer)

    def _row(self, name: str, result: HostResult | None) -> Row:
        row = row_of(name, result or HostResult(status=Status.OK), self.tool)
        if result is None:
            return {**row, "data": {"settled": True}}
        data, error = row["data"], result.error
        if error and error.code is Code.TIMEOUT and result.status is not Status.UNREACHABLE:
            data.update(settled=False, observed=error.message)
            return {**row, "status": Status.OK.value, "error": None}
        if not error:
            # A terminal read without `until` succeeds even when its time runs out.
            ran_out = self.until == "idle" and "cursor" in data
            ran_out = ran_out and result.steps[-1].ms >= self.timeout_ms
            data["settled"] = bool(data["exited"]) if self.until == "exit" else not ran_out
        return row


class Clipboard(ActingTool):
    """Set a desktop's clipboard, or get it where that is allowed."""

    tool = "dvv_clipboard"
    performs = actions.Clipboard
    needs = (Capability.CLIPBOARD_READ, Capability.CLIPBOARD_WRITE)
    returns_machine_text = True

    action: Literal["get", "set"]
    text: str | None = None


class Ui(ActingTool):
    """Read or drive a program by its accessibility tree, on a desktop with `ssh`.

    The last five ops change it, and need a window.
    """

    tool = "dvv_ui"
    performs = actions.Ui
    needs = (Capability.UI,)
    returns_machine_text = True

    op: Op
    window: Annotated[TextOrObject, schemas.object_of("title", "process")] | None = None
    element: Annotated[TextOrObject, schemas.object_of(*_ELEMENT_KEYS)] | None = None
    value: Annotated[Text, WithJsonSchema(schemas.STRING)] | None = None
    axis: Literal["vertical", "horizontal"] | None = None
    limit: int | None = None
