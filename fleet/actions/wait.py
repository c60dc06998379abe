"""Waiting."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

from fleet.actions.base import Action
from fleet.actions.conditions.condition import Condition
from fleet.actions.conditions.watch import Watch
from fleet.actions.model import Accepts, default
from fleet.actions.paths import Paths
from fleet.documents.fields import Duration
from fleet.limb.context import ActionContext


class Wait(Action, Condition):
    """Wait for a condition, or for a length of time."""

    verb = "wait"
    short = ("duration",)
    other_short = ("until",)
    KINDS = (*Condition.KINDS, "duration")

    duration: Accepts[Duration | None, str] = default(None)
    """Only let this much time pass. It does not count as a look."""

    @classmethod
    def from_short(cls, value: Any) -> dict[str, Any]:
        named = isinstance(value, str) and value[:1].isalpha()
        return {"until" if named else "duration": value}

    @classmethod
    def output(cls, data: dict[str, Any], *, failed: bool) -> str | None:
        return "" if failed or ("changed" in data and "matched" not in data) else None

    @property
    def only_pauses(self) -> bool:
        return self.duration is not None

    def detail(self) -> str:
        return self.wanted() if self.duration is None else f"{self.duration:g}s"

    def conditions(self) -> Iterator[Condition]:
        if self.duration is None:
            yield from self.leaves()
        yield from super().conditions()

    def located(self, paths: Paths) -> Self:
        return super().located(paths).with_images_located(paths)

    async def perform(self, context: ActionContext) -> None:
        if self.duration is not None:
            context.allow_more(self.duration)
            await context.sleep(self.duration)
            return
        watch = await Watch.begin(context, self, self)
        await watch.wait()
