"""What `fleet looks` does on each host."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Self

from pydantic import PrivateAttr

from fleet.actions.named_looks import load_look, report_look, saved_files
from fleet.actions.paths import Paths
from fleet.actions.screen import Looking
from fleet.limb.context import ActionContext
from fleet.screen import Rect
from fleet.screen.changes.differences import changes
from fleet.screen.geometry import merge_near

if TYPE_CHECKING:
    from fleet.vision.named.files import SavedLook

_SAMPLE_SECONDS = 0.2


class Survey(Looking):
    """Look at the screen, to sort it with others."""

    verb = "screen"
    is_step = False

    against: tuple[str, ...] = ()
    """The saved looks to compare it with."""
    watch: float = 0.0
    """For how many seconds to note what changes by itself."""

    _looks: list[SavedLook] = PrivateAttr(default_factory=list)

    @property
    def looks(self) -> list[SavedLook]:
        return self._looks

    def located(self, paths: Paths) -> Self:
        located, files = self.model_copy(), saved_files(paths)
        located._looks = [load_look(name, files) for name in dict.fromkeys(self.against)]
        return located

    async def perform(self, context: ActionContext) -> None:
        if self.watch:
            context.allow_more(self.watch)
            await context.desktop()
            context.data["moving"] = [list(box) for box in await self._moving(context)]
        frame = await self.look(context)
        if self._looks:
            await report_look(context, frame, self._looks)

    async def _moving(self, context: ActionContext) -> list[Rect]:
        last, end, moving = context.frame(), time.monotonic() + self.watch, list[Rect]()
        while time.monotonic() < end:
            await context.sleep(_SAMPLE_SECONDS)
            before, last = last, context.frame()
            if before.epoch != last.epoch:
                moving = []
            else:
                found = [each.box for each in changes(before, last) if not each.is_caret]
                moving = merge_near([*moving, *found], 0, 0)
        return moving
