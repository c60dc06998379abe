"""Gathering input into deeds, and keeping the frames around each."""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence

from fleet.recorder.deeds import EDITING_KEYS, Chord, Deed, Press, Scroll, Shot, Typing, dot
from fleet.screen import Frame, Rect
from fleet.transport.inputs import Button, Character, Input, Key, Move, Wheel

_MODIFIERS = {"Control": "ctrl", "Alt": "alt", "Shift": "shift", "Super": "super"}
_SHORT_NAMES = {"Return": "Enter", " ": "space", "+": "plus"}
_DOUBLE_CLICK_SECONDS = 0.45
_SLIP = 5
"""A hand moves the pointer by this many pixels without meaning to."""
_MOST_SHOTS = 16
_EARLIER_FRAMES = 3


class Tape:
    def __init__(self, frame: Frame) -> None:
        self.deeds: list[Deed] = []
        """Those that are not yet a part of a final step."""
        self.frame = frame
        self.last_input = 0.0
        self._last: Deed | None = None
        self._shots = [Shot(frame, None)]
        """Since the last deed began. That deed has the same list."""
        self._ids = itertools.count(1)
        self._pointer: Rect | None = None
        self._held: list[str] = []

    def add_frame(self, frame: Frame) -> None:
        shots, self.frame = self._shots, frame
        if shots:
            shots[-1].seconds = frame.received - shots[-1].frame.received
        # A caret blinks between two pictures, which would crowd out all others.
        same = next((each for each in shots if each.frame.tiles == frame.tiles), None)
        if same:
            shots.remove(same)
        shots.append(Shot(frame, self._pointer, same.since if same else frame.received))
        if len(shots) > _MOST_SHOTS:
            shots.remove(min(reversed(shots[:-2]), key=lambda each: round(each.seconds, 1)))

    def add(self, deed: Deed) -> None:
        """An agent's deed is added when it has ended, so later frames may be here already."""
        shots, before = self._shots, deed.before
        deed.shots = [each for each in shots if each.frame.received > before.received]
        shots[:] = [each for each in shots if each.frame.received < before.received]
        calm = [each.frame for each in reversed(shots) if each.seconds > 0.1]
        calm = [*calm[:1], *calm[-1:], *([self._last.before] if self._last else [])]
        shots.append(Shot(before, self._pointer, before.received))
        deed.earlier = [each for each in dict.fromkeys(calm) if each.epoch == before.epoch]
        del deed.earlier[_EARLIER_FRAMES:]
        deed.id, deed.at = next(self._ids), deed.at or time.monotonic()
        deed.pointer = self._pointer
        self.deeds.append(deed)
        self._last, self._shots, self.last_input = deed, deed.shots, time.monotonic()

    def add_inputs(self, inputs: Sequence[Input]) -> None:
        for each in inputs:
            if isinstance(each, Move):
                self._pointer = dot(each.x, each.y)
            elif isinstance(each, Character):
                self.add_stroke(each.value, self.frame)
            elif isinstance(each, Key):
                self._add_key(each)
            elif self._pointer and isinstance(each, Wheel):
                self._add_wheel(each, self._pointer)
            elif self._pointer and isinstance(each, Button):
                self._add_button(each, self._pointer)

    def add_stroke(self, stroke: str, before: Frame) -> None:
        """A character, or a chord as `chord_of` names it."""
        stroke = {"\n": "Enter", "\t": "Tab", "space": " ", "plus": "+"}.get(stroke, stroke)
        if len(stroke) > 1 and stroke not in EDITING_KEYS:
            self.add(Chord(before=before, keys=stroke))
        elif isinstance(typing := self._open, Typing):
            typing.strokes.append(stroke)
            self._added_to(typing)
        else:
            self.add(Typing(before=before, strokes=[stroke]))

    def begins_a_deed(self, inputs: Sequence[Input]) -> bool:
        """Whether these inputs end the last deed, whose effect should then be on the screen."""
        for each in inputs:
            if isinstance(each, Button) and each.down:
                moves = [dot(move.x, move.y) for move in inputs if isinstance(move, Move)]
                return not (moves and self._repeated(each, moves[-1]))
            if isinstance(each, Key) and each.down and not modifier_of(each.name):
                chord = chord_of([each.name])
                return not (chord in (*EDITING_KEYS, "a") and isinstance(self._open, Typing))
            if isinstance(each, Character):
                return not isinstance(self._open, Typing)
        return False

    def release_keys(self) -> None:
        self._held.clear()

    @property
    def _open(self) -> Deed | None:
        """The deed that further input may be added to."""
        return self.deeds[-1] if self.deeds else None

    def _added_to(self, deed: Deed) -> None:
        deed.at = self.last_input = time.monotonic()

    def _add_key(self, key: Key) -> None:
        if modifier_of(key.name):
            if key.down:
                self._held.append(key.name)
            else:
                self._held = [each for each in self._held if each != key.name]
        elif key.down:
            self.add_stroke(chord_of([*self._held, key.name]), self.frame)

    def _add_wheel(self, wheel: Wheel, point: Rect) -> None:
        last = self._open
        if isinstance(last, Scroll) and last.direction == wheel.direction:
            last.notches += 1
            self._added_to(last)
        else:
            held = self._modifiers()
            self.add(
                Scroll(before=self.frame, point=point, direction=wheel.direction, modifiers=held)
            )

    def _add_button(self, button: Button, point: Rect) -> None:
        last = self._open
        if not button.down:
            if isinstance(last, Press) and not last.point.grown(_SLIP, _SLIP).contains(point):
                last.to = point.x, point.y
                self._added_to(last)
        elif press := self._repeated(button, point):
            press.count += 1
            self._added_to(press)
        else:
            held = self._modifiers()
            self.add(Press(before=self.frame, point=point, button=button.name, modifiers=held))

    def _repeated(self, button: Button, point: Rect) -> Press | None:
        last = self._open
        if not isinstance(last, Press) or last.button != button.name or last.to:
            return None
        is_soon = time.monotonic() - last.at < _DOUBLE_CLICK_SECONDS
        return last if is_soon and last.point.grown(_SLIP, _SLIP).contains(point) else None

    def _modifiers(self) -> tuple[str, ...]:
        return tuple(filter(None, map(modifier_of, self._held)))


def modifier_of(key: str) -> str | None:
    return _MODIFIERS.get(key.removesuffix("_L").removesuffix("_R"))


def chord_of(keys: Sequence[str]) -> str:
    """As a playbook writes it, such as `ctrl+s`."""
    return "+".join(modifier_of(each) or _SHORT_NAMES.get(each, each) for each in keys)
