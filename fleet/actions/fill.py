"""Replacing the text of a field."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import model_validator

from fleet.actions.forms.base import FormAction
from fleet.actions.secret import TakesSecret, refuse_agent, reveal
from fleet.documents.fields import Text
from fleet.limb.context import ActionContext

if TYPE_CHECKING:
    from fleet.actions.forms.field import Field


class Fill(FormAction, TakesSecret):
    """Replace the text of a labelled field, and read it back.

    It is `verified` only if the field holds exactly that text. `data.proof` says how that is known.
    """

    verb = "fill"
    short = ("field", "text")
    stops_between_keys: ClassVar[bool] = True
    kinds = ("box",)

    text: Text | None = None
    """The new text, which may be empty. A date field also takes a date as 2027-05-09."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.text is None) == (self.secret is None):
            raise ValueError("needs exactly one of text and secret")
        return self

    async def perform(self, context: ActionContext) -> None:
        if self.text is None:
            refuse_agent(context)
        await super().perform(context)

    async def work(self, field: Field) -> None:
        from fleet.actions.forms.filling import fill_secret, fill_text

        if self.text is None:
            await fill_secret(field, await reveal(field.context, self.secret, self.folder))
        else:
            await fill_text(field, self.text)
