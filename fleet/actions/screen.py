"""Taking a picture of the screen."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import anyio
from pydantic import Field

from fleet.actions.base import Action
from fleet.actions.model import Accepts, LocalPath, Region, area_of, default
from fleet.actions.named_looks import readable_looks, report_look, saved_files
from fleet.actions.paths import Paths, safe_name, write_file
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext
from fleet.screen import Frame


class Looking(Action):
    """An action that shows its caller the screen. Later input is fenced against that frame."""

    uses_screen = True

    region: Region | None = None
    """Only this part: x, y, width, height."""

    def needs(self) -> set[Capability]:
        return {Capability.LOOK}

    async def look(self, context: ActionContext) -> Frame:
        await context.desktop()
        frame = context.frame()
        area_of(self.region, frame)
        self.show(context, frame)
        return frame

    def show(self, context: ActionContext, frame: Frame) -> None:
        # An agent does not see what its plan looks at, so that counts as no seen frame.
        if not (context.caller.agent and context.step.in_playbook):
            context.handle.saw(frame)
        context.data.update(generation=frame.generation, size=list(frame.size))


class Screen(Looking):
    """Look at the screen, and save it as a PNG."""

    verb = "screen"
    short = ("out",)
    command_defaults = (("out", "shots"),)

    out: Accepts[LocalPath | None, PathLike[str]] = default(None)
    """A .png file, or a folder in which the file is named after the host."""
    scale: Annotated[float, Field(gt=0, le=4)] = 1.0
    """The picture's size, as a fraction of the screen's."""

    _look_files: Mapping[str, Path] = {}

    @classmethod
    def output(cls, data: dict[str, Any], *, failed: bool) -> str:
        saved = "{path}  {size[0]}x{size[1]}, generation {generation}"
        if "look" in data:
            saved += ", frozen" if "frozen" in data else f", look {data['look'] or '(none)'}"
        return saved.format(**data) if "path" in data else ""

    @property
    def _names_a_file(self) -> bool:
        return self.out is not None and self.out.lower().endswith(".png")

    def located(self, paths: Paths) -> Self:
        located = super().located(paths).model_copy()
        located._look_files = saved_files(paths)
        if self.out is None:
            return located
        return located.model_copy(update={"out": str(paths.to_write(self.out))})

    def for_one_of_many(self, host: str) -> Self:
        if self.out is None or not self._names_a_file:
            return self
        return self.model_copy(update={"out": f"{self.out[:-4]}-{safe_name(host)}.png"})

    async def perform(self, context: ActionContext) -> None:
        frame = await self.look(context)
        if self._look_files:
            await report_look(context, frame, await readable_looks(context, self._look_files))
        if self.out is None:
            return
        from fleet.vision.png import png

        path = Path(self.out) / (
            "" if self._names_a_file else f"{safe_name(context.host.name)}.png"
        )
        with context.deadline_paused():
            picture = await png(frame, area_of(self.region, frame), self.scale)
            await anyio.to_thread.run_sync(write_file, path, picture)
        context.data["path"] = str(path)
