"""The settings of the `ui` action, and which of them fit together."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from fleet.actions.conditions.elements import Element, Window
from fleet.actions.model import Accepts, default
from fleet.actions.secret import TakesSecret
from fleet.documents.fields import TEXT_SCHEMA, Checked
from fleet.documents.values import as_written
from fleet.errors import Code, FleetError
from fleet.inventory.host import Capability
from fleet.inventory.references import SECRET_SCHEMA, SecretSetting
from fleet.wording import counted

Op = Literal[
    "list_windows",
    "inspect_window",
    "find_element",
    "get_properties",
    "get_value",
    "wait_for",
    "set_value",
    "invoke",
    "focus",
    "scroll",
    "scroll_into_view",
]
_CHANGES = ("set_value", "invoke", "focus", "scroll", "scroll_into_view")
_SECRET_VALUE = {
    "type": "object",
    "properties": {"secret": SECRET_SCHEMA},
    "required": ["secret"],
    "additionalProperties": False,
}


def _value(value: Any) -> str:
    if isinstance(value, str | int | float):
        return as_written(value)
    raise ValueError("must be text, or {secret: REFERENCE}")


class UiSettings(TakesSecret):
    short = ("op",)
    uses_shell = True
    may_change_machine = True

    op: Op
    """What to do. The last five change the machine, and check that they did."""
    window: Accepts[Window | None, Mapping[str, str] | str] = default(None)
    """A title, or `{title, process}`. A change needs it; a read looks in every window without."""
    element: Accepts[Element | None, Mapping[str, str] | str] = default(None)
    """A name, or any of `{name, label, role, id, class}`."""
    value: Annotated[str, Checked(_value, {"anyOf": [TEXT_SCHEMA, _SECRET_VALUE]})] | None = None
    """What `set_value` sets or `wait_for` waits for; for `scroll`, a position from 0 to 100."""
    secret: Literal["host.password"] | SecretSetting | None = None
    """In place of `value`: a reference as for `password`, or `host.password`. Never shown."""
    axis: Literal["vertical", "horizontal"] = "vertical"
    """Which way `scroll` goes."""
    limit: Annotated[int, Field(gt=0)] = 300
    """The most elements that `inspect_window` and `find_element` give."""

    @model_validator(mode="before")
    @classmethod
    def _secret_as_value(cls, data: Any) -> Any:
        value = data.get("value") if isinstance(data, dict) else None
        if isinstance(value, dict) and value.keys() == {"secret"} and data.get("secret") is None:
            return {**data, "value": None, "secret": value["secret"]}
        return data

    @model_validator(mode="after")
    def _fits_op(self) -> Self:
        op = self.op
        if self.window is None and (self.changes_machine or op == "inspect_window"):
            raise ValueError(f"needs a window for {op}")
        if op in ("list_windows", "inspect_window"):
            if self.element:
                raise ValueError(f"takes no element with {op}")
        elif self.element is None and not (op == "wait_for" and self.window and not self.value):
            raise ValueError(f"needs an element for {op}")
        if op == "set_value":
            if (self.value is None) == (self.secret is None):
                raise ValueError("needs exactly one of value and secret for set_value")
        elif self.secret is not None:
            raise ValueError("takes a secret only with set_value")
        elif op == "scroll":
            if not re.fullmatch(r"(100|\d{1,2}(\.\d+)?)%?", self.value or ""):
                raise ValueError("needs a value from 0 to 100 for scroll")
        elif self.value is not None and op != "wait_for":
            raise ValueError(f"takes no value with {op}")
        return self

    @property
    def changes_machine(self) -> bool:
        return self.op in _CHANGES

    def needs(self) -> set[Capability]:
        return {Capability.UI}

    def detail(self) -> str:
        parts = [self.op, self.element.wanted() if self.element else ""]
        if self.window:
            parts += ["in" if self.element else "", self.window.wanted()]
        if self.secret is not None:
            parts.append("(a secret)")
        elif self.value is not None and self.op != "scroll":
            parts.append(f"({counted(len(self.value), 'character', commas=False)})")
        return " ".join(filter(None, parts))

    def check(self) -> None:
        super().check()
        check_expressible(self.value or "")


def check_expressible(value: str) -> None:
    if re.search("[\0\ud800-\udfff]", value):
        raise FleetError(
            Code.NOT_EXPRESSIBLE, "a value cannot hold NUL or broken Unicode", "Remove it."
        )
