"""Finding the saved looks, and telling which of them a live screen has.

A frozen screen still equals its look, so an area that `ticks` must also be seen to change. An
action waits for a clock that shows seconds. It cannot wait for one that shows only minutes, so this
process remembers since when each such clock has stood still.
"""

from __future__ import annotations

import re
import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from fleet.actions.paths import Paths
from fleet.errors import FleetError, bad_request
from fleet.limb.context import ActionContext
from fleet.screen import Frame, Rect

# These load numpy, which only an action with a saved look needs.
if TYPE_CHECKING:
    from fleet.vision.differences import Expected
    from fleet.vision.named.files import Area, SavedLook

FOLDER = "looks"

_NAME = re.compile(r"\w[\w.-]{0,63}")
_LONGEST_AWAITED_TICK = 5.0
# A busy machine, or a server that polls an idle screen, shows a tick this much later.
_LATE_SECONDS = 4.0
_MOST_REMEMBERED = 50_000

_still_since: OrderedDict[object, tuple[bytes, float]] = OrderedDict()


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        hint = "Use up to 64 letters, digits, dots, dashes and underscores, and no folder."
        raise bad_request(f"{name!r} cannot be the name of a look.", hint)
    return name


def saved_files(paths: Paths) -> dict[str, Path]:
    """The `.yaml` file of each look, by name. One beside the playbook comes first."""
    found: dict[str, Path] = {}
    for place in (Path(FOLDER), paths.workdir / FOLDER):
        with suppress(FleetError, OSError):  # A confined caller has no looks outside its folder.
            for file in sorted(paths.to_read(place).glob("*.yaml")):
                if _NAME.fullmatch(file.stem):
                    paths.to_read(file.with_suffix(".png"))
                    found.setdefault(file.stem, paths.to_read(file))
    return found


def load_look(name: str, files: Mapping[str, Path]) -> SavedLook:
    from fleet.vision.named.files import load

    if check_name(name) not in files:
        known = f"There are: {', '.join(files)}. " if files else ""
        hint = f"{known}Save it with `fleet looks PATTERN --save {name}`."
        raise bad_request(f"there is no saved look {FOLDER}/{name}.yaml.", hint)
    return load(files[name])


async def readable_looks(context: ActionContext, files: Mapping[str, Path]) -> list[SavedLook]:
    """A file that is broken is a warning here, because the action did not ask for that look."""
    looks = []
    for name in files:
        try:
            looks.append(await anyio.to_thread.run_sync(load_look, name, files))
        except FleetError as error:
            context.warn([error.message])
    return looks


def expected_of(context: ActionContext, frame: Frame) -> Expected:
    from fleet.limb.expected import expected_on

    return expected_on(context.host, frame, None)


async def report_look(context: ActionContext, frame: Frame, looks: Sequence[SavedLook]) -> None:
    """Set `data.look` to the first of the looks that the frame has, unless the screen is frozen."""
    from fleet.vision.named.matching import first_match

    with context.deadline_paused():
        look = await first_match(looks, frame, expected_of(context, frame))
        if look and await stopped_area(context, look, frame):
            context.data.update(look=None, frozen=look.name)
        else:
            context.data["look"] = look.name if look else None


async def stopped_area(
    context: ActionContext, look: SavedLook, frame: Frame, region: Rect | None = None
) -> Rect | None:
    """An area that should tick, and has not. `frame` has the look."""
    for area in look.areas:
        is_judged = area.ticks and (region is None or region.contains(area.box))
        if is_judged and not await _ticks(context, area, frame):
            return area.box
    return None


async def _ticks(context: ActionContext, area: Area, frame: Frame) -> bool:
    assert area.ticks
    now, content = time.monotonic(), frame.content_key(area.box)
    if area.ticks > _LONGEST_AWAITED_TICK:
        key = context.host.endpoint, area.box
        before, since = _still_since.pop(key, (b"", now))
        _still_since[key] = content, (since := since if before == content else now)
        if len(_still_since) > _MOST_REMEMBERED:
            _still_since.popitem(last=False)
        return now - since <= area.ticks + _LATE_SECONDS

    def has_changed() -> bool:
        latest = context.frame()
        return latest.size != frame.size or latest.content_key(area.box) != content

    give_up = now + area.ticks + _LATE_SECONDS
    while not has_changed() and (left := give_up - time.monotonic()) > 0:
        await context.pause(left)
    if not has_changed():
        await context.catch_up(0.0)  # The tick may be on its way, if this process is very busy.
    return has_changed()
