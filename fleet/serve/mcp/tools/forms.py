"""Naming a thing on the screen, reading it, and working the controls of a form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from fleet import actions
from fleet.documents.fields import Text
from fleet.errors import bad_request
from fleet.inventory.host import Capability
from fleet.serve.mcp.agent import Agent
from fleet.serve.mcp.reply import Reply, row_of
from fleet.serve.mcp.schemas import STRING
from fleet.serve.mcp.tools.base import ActingTool, Box, LimbTool, Milliseconds, Row, Tool


class Targeting(Tool):
    """The arguments that say which thing on the screen is meant."""

    row: str | None = None
    """Only in the table row with this text."""
    right_of: str | None = None
    """Only right of this text. With no `text`, the nearest thing there."""
    left_of: str | None = None
    above: str | None = None
    below: str | None = None
    region: Box | None = None
    exact: bool | None = None
    """Whole labels only."""
    index: int | None = None
    """Which match, from 0."""
    seek: bool | None = None
    """Scroll until it shows."""
    optional: bool | None = None
    """If it is not showing, do nothing."""

    @property
    def target(self) -> dict[str, Any]:
        return self.model_dump(include=set(Targeting.model_fields), by_alias=False)


class Read(Targeting, LimbTool):
    """Read a screen's text, or the `value` of a field, a place or a pattern."""

    tool = "dvv_read"
    effect = "reads"
    needs = (Capability.LOOK,)
    unlisted = ("seek", "exact", "words")
    returns_machine_text = True

    field: str | None = None
    pattern: str | None = None
    """A regular expression that the value fits."""
    words: bool = False
    timeout_ms: Annotated[Milliseconds, Field(gt=0)] | None = None

    async def call(self, agent: Agent) -> Reply:
        if self.seek:
            raise bad_request(
                "`seek` scrolls, and dvv_read sends no input.",
                'Call dvv_plan with a step {"read": {..., "seek": true}}.',
            )
        return await super().call(agent)

    async def on(self, agent: Agent, names: Sequence[str]) -> list[Row]:
        timeout = self.timeout_ms and self.timeout_ms / 1000
        action = self.built(
            actions.Read, **self.target, field=self.field, pattern=self.pattern, timeout=timeout
        )
        # The agent is shown no picture, so its seen frames must stay as they are.
        results = await agent.perform(names, action, view=agent.separate_view())
        rows = [row_of(name, result, self.tool) for name, result in results.items()]
        for row in () if self.words else rows:
            row["data"].pop("words", None)
        return rows


class _FormTool(Targeting, ActingTool):
    needs = (Capability.INPUT,)
    unlisted = (
        *("right_of", "left_of", "above", "region", "exact"),
        *("look_scale", "look_region", "timeout_ms", "expect"),
    )
    is_fenced = True
    returns_machine_text = True

    field: str

    def built(self, kind: type[actions.Action], **fields: Any) -> actions.Action:
        return super().built(kind, **self.target, field=self.field, **fields)


class Fill(_FormTool):
    """Replace the text of the field with this label, and read it back."""

    tool = "dvv_fill"
    performs = actions.Fill

    text: Annotated[Text, WithJsonSchema(STRING)]


class Choose(_FormTool):
    """Pick an entry of the list or radio group with this label."""

    tool = "dvv_choose"
    performs = actions.Choose

    option: Annotated[Text, WithJsonSchema(STRING)]


class Tick(_FormTool):
    """Turn on the checkbox with this label, or off with checked false."""

    tool = "dvv_tick"
    performs = actions.Tick

    checked: bool = True
