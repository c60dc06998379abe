"""Pressing keys."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator

from fleet.actions.base import InputAction
from fleet.actions.keyboard import press
from fleet.actions.model import shortened
from fleet.documents.fields import Text
from fleet.limb.context import ActionContext
from fleet.transport.keys import parse_chords


def _joined(value: Any) -> Any:
    return "+".join(map(str, value)) if isinstance(value, list | tuple) else value


class Key(InputAction):
    """Press a key or a chord."""

    verb = "key"
    short = ("keys",)
    joins_arguments = True
    stops_between_keys = True

    keys: Annotated[Text, BeforeValidator(_joined, json_schema_input_type=Text | list[Text])]
    """Such as Enter or ctrl+alt+Delete. Spaces separate chords that are pressed in turn."""

    def detail(self) -> str:
        return shortened(self.keys)

    def check(self) -> None:
        super().check()
        parse_chords(self.keys)

    async def perform(self, context: ActionContext) -> None:
        await press(self, context, parse_chords(self.keys))
