"""The fence: input is refused if the screen has moved on from the frame that it was planned on.

Each caller has a seen frame for each limb: the last frame that it looked at, found a target on, or
watched its own input settle on. Just before a write, the fence compares that frame with the
current one. `screen/changes` gives each change a cause. The fence refuses a change of the screen's
size, a change as large as a dialog that has no harmless cause, and at the pointer's target any
change but a clock, our own hover, or one that the author ignores.

The check and the write happen with no await between them. So the only change that can slip through
is one that is still on its way over the network.

Typing takes many writes, and changes the screen as it goes. `TypingFence` checks those writes.
`actions/fenced.py` may watch for a moment after a refusal, and then ask again.
"""

from __future__ import annotations

from collections.abc import Sequence

from fleet.errors import HINTS, Code, FleetError
from fleet.screen import Frame, Rect
from fleet.screen.changes import shapes
from fleet.screen.changes.causes import STOPS_INPUT, STOPS_INPUT_AT_TARGET, WINDOWS
from fleet.screen.changes.differences import Change
from fleet.screen.changes.shapes import DIALOG_PIXELS
from fleet.screen.changes.windows import has_closed
from fleet.screen.live import LiveScreen

FENCE_CODES = (Code.SCREEN_CHANGED, Code.GEOMETRY_CHANGED, Code.UNFENCED)

# Around a pointer target: enough to take in the label of the button under it.
_TARGET_REACH = (40, 16)
_PIXELS_A_CHARACTER = 120


class MovedOn(FleetError):
    """A refusal because of what changed in `box`."""

    def __init__(
        self, what: str, seen: Frame, now: Frame, changed: list[Change], *, at_target: bool = False
    ) -> None:
        self.box = box = max(changed, key=lambda change: change.box.area).box
        self.at_target = at_target
        hint = HINTS[Code.SCREEN_CHANGED]
        if not at_target:
            hint += f" If changes there never matter, add {list(box)} to `ignore`."
        super().__init__(
            Code.SCREEN_CHANGED,
            f"{what} since the look, at {list(box)} ({_place_of(box, now)})",
            hint,
            data={
                "changed": list(box),
                "planned_on": seen.generation,
                "generation": now.generation,
            },
        )


def target_area(x: int, y: int) -> Rect:
    return Rect(x, y, 1, 1).grown(*_TARGET_REACH)


def check(
    screen: LiveScreen, seen: Frame, targets: Sequence[Rect] = (), clocks: Sequence[Rect] = ()
) -> None:
    """Raise unless input planned on `seen` is still sound. `clocks` are changes to excuse."""
    now = screen.frame
    if now is seen:
        return
    check_geometry(seen, now)
    changed = _changes_unless_dialog(screen, seen, now)
    if sum(change.pixels for change in changed) >= DIALOG_PIXELS:
        raise MovedOn("a dialog-sized area changed", seen, now, changed)
    near = [
        change
        for change in changes_at(screen, seen, targets)
        if not any(clock.contains(change.box) for clock in clocks)
    ]
    if near:
        raise MovedOn("the area around the target changed", seen, now, near, at_target=True)


def has_moved_on(screen: LiveScreen, seen: Frame) -> bool:
    try:
        check(screen, seen)
    except FleetError:
        return True
    return False


def check_geometry(seen: Frame, now: Frame) -> None:
    if seen.size != now.size:
        sizes = f"{seen.width}x{seen.height} to {now.width}x{now.height}"
        raise FleetError(Code.GEOMETRY_CHANGED, f"the screen went from {sizes} since the look")
    if seen.epoch != now.epoch:
        raise FleetError(
            Code.GEOMETRY_CHANGED, "fleet reconnected, or the screen was reset, since the look"
        )


def changes_at(screen: LiveScreen, seen: Frame, targets: Sequence[Rect]) -> list[Change]:
    causes, now = screen.causes, screen.frame
    return [
        each for area in targets for each in causes.having(STOPS_INPUT_AT_TARGET, seen, now, area)
    ]


def after_popup(screen: LiveScreen, seen: Frame, with_popup: Frame) -> Frame:
    """A frame from before a popup, with the title bars as closing that popup has left them."""
    now = screen.frame
    if not seen.epoch == with_popup.epoch == now.epoch:
        return seen
    bars = [
        change.box
        for change in screen.changes(seen, now)
        if shapes.is_bar(change.box)
        and shapes.is_recoloured(seen, now, change.box)
        and with_popup.content_key(change.box) != now.content_key(change.box)
    ]
    return shapes.with_areas_of(seen, now, bars)


class TypingFence:
    """The check between keys, which must let their echo through however much of it there is.

    Echo is ink on lines of text, perhaps scrolling. A dialog has edges, or more ink than the
    characters sent could make. With `may_close`, the keys may also close menus and windows.
    """

    def __init__(self, screen: LiveScreen, start: Frame, *, may_close: bool = False) -> None:
        self._screen = screen
        self._start = self._checked = start
        self._may_close = may_close
        self._typed_before = [0, 0]

    def check(self, typed: int) -> None:
        screen, now = self._screen, self._screen.frame
        if now is self._checked:
            return
        check_geometry(self._checked, now)
        if self._may_close:
            changed = screen.changes(self._start, now)
            closed = [each.box for each in changed if has_closed(self._start, now, each.box)]
            self._start = shapes.with_areas_of(self._start, now, closed)
            self._checked = shapes.with_areas_of(self._checked, now, closed)
        # Against the start as well, since a dialog may be drawn a little at a time.
        before, changed = self._checked, _changes_unless_dialog(screen, self._start, now)
        if before is not self._start:
            changed = screen.changes(before, now)
        # The echo lags, so the characters of the frame before may show only in this one.
        budget = DIALOG_PIXELS + _PIXELS_A_CHARACTER * (typed - self._typed_before[0])
        if sum(change.pixels for change in changed) >= budget and not shapes.is_text_moving(
            before, now, changed
        ):
            raise MovedOn("more changed than the typing explains", before, now, changed)
        self._checked, self._typed_before = now, [self._typed_before[1], typed]


def _changes_unless_dialog(screen: LiveScreen, seen: Frame, now: Frame) -> list[Change]:
    """The changes that count. It raises if one of them is a window that opened or closed."""
    account = screen.causes.account(seen, now)
    changed = [change for change, cause in account if cause in STOPS_INPUT]
    windows = [change for change, cause in account if cause in WINDOWS]
    if dialog := next(iter(windows), None) or shapes.dialog_among(seen, now, changed):
        raise MovedOn("a dialog-sized area changed", seen, now, [dialog])
    return changed


def _place_of(box: Rect, frame: Frame) -> str:
    x, y = box.centre
    down = ("top", "", "bottom")[min(3 * y // frame.height, 2)]
    across = ("left", "", "right")[min(3 * x // frame.width, 2)]
    return f"{down} {across}".strip() or "middle"
