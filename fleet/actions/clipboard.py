"""The machine's clipboard."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import model_validator

from fleet.actions.base import Action
from fleet.actions.keyboard import offer_clipboard
from fleet.documents.fields import Text
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext


class Clipboard(Action):
    """Get or set the machine's clipboard."""

    verb = "clipboard"
    short = ("action",)
    more_arguments = ("text",)
    output_field = "text"
    uses_screen = True
    may_change_machine = True

    action: Literal["get", "set"] = "get"
    """`get` gives `data.text`, which is null if the server has not told its clipboard."""
    text: Text | None = None
    """What to set."""

    @model_validator(mode="before")
    @classmethod
    def _text_means_set(cls, data: Any) -> Any:
        if isinstance(data, dict) and "action" not in data and data.get("text") is not None:
            return {**data, "action": "set"}
        return data

    @model_validator(mode="after")
    def _text_with_set(self) -> Self:
        if (self.action == "set") != (self.text is not None):
            raise ValueError("takes text with `set`, and only then")
        return self

    @property
    def changes_machine(self) -> bool:
        return self.action == "set"

    def needs(self) -> set[Capability]:
        return {Capability.CLIPBOARD_WRITE if self.action == "set" else Capability.CLIPBOARD_READ}

    def detail(self) -> str:
        return "get" if self.text is None else f"set {len(self.text)} characters"

    async def perform(self, context: ActionContext) -> None:
        desktop = await context.desktop()
        if self.text is not None:
            await offer_clipboard(context, self.text)
            return
        context.data["text"] = await desktop.get_clipboard()
        if context.data["text"] is None:
            context.warn(["the server has not told its clipboard; many do so only when it changes"])
