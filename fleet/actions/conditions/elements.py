"""How a step names a window and an element in it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, GetJsonSchemaHandler, model_validator

from fleet.actions.model import Accepts, Declared, Words, default, shortened
from fleet.documents.fields import TEXT_SCHEMA, Text


class _Target(Declared):
    TRAITS: ClassVar[tuple[str, ...]]
    """What it can be told by. Plain text stands for the first."""

    @model_validator(mode="before")
    @classmethod
    def _long_form(cls, value: Any) -> Any:
        return {cls.TRAITS[0]: value} if isinstance(value, str | int | float) else value

    @model_validator(mode="after")
    def _some_trait(self) -> Self:
        if not self.traits:
            raise ValueError(f"needs at least one of {', '.join(self.TRAITS)}")
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> Any:
        return {"anyOf": [dict(TEXT_SCHEMA), handler(schema)]}

    @property
    def traits(self) -> dict[str, str]:
        given = self.model_dump(exclude_none=True)
        return {name: given[name] for name in self.TRAITS if name in given}

    def wanted(self) -> str:
        """In words, for names and errors."""
        return ", ".join(
            f'{name} "{shortened(text)}"'.removeprefix(f"{self.TRAITS[0]} ")
            for name, text in self.traits.items()
        )


class Window(_Target):
    """A top-level window. Plain text is its title."""

    TRAITS = ("title", "process")

    title: Words | None = None
    """The whole title, in any case. `*` stands for any text."""
    process: Words | None = None
    """The program that it must belong to, such as `zenity` or `notepad.exe`."""


class Element(_Target):
    """A control in a window, which must have all that is given. Plain text is its name."""

    TRAITS = ("name", "label", "role", "id", "class")

    name: Words | None = None
    """Its whole accessible name, in any case: the text on a button."""
    label: Words | None = None
    """The text of the label that belongs to it, or else stands nearest to it."""
    role: Words | None = None
    """Such as `button`, `entry`, `checkbox` or `label`."""
    id: Words | None = None
    """The id that `inspect_window` shows."""
    class_: Words | None = Field(default=None, alias="class")
    """Its toolkit's class name."""


class ShownElement(Element):
    """An element that is showing."""

    window: Accepts[Window | None, Mapping[str, str] | str] = default(None)
    """Look only in this window."""
    value: Text | None = None
    """It must hold exactly this."""

    def wanted(self) -> str:
        holding = "" if self.value is None else f" holding {len(self.value)} given characters"
        where = f" in window {self.window.wanted()}" if self.window else ""
        return f"element {super().wanted()}{holding}{where}"
