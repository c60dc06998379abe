"""Turning deeds into steps."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from fleet.faults import as_fleet_error
from fleet.recorder import expects, typed
from fleet.recorder.deeds import Chord, Deed, Given, Press, Scroll, Settings, Typing, is_tab
from fleet.recorder.forms import NO_ECHO, form_step
from fleet.recorder.sight import Sight, changed_areas
from fleet.recorder.step import Step
from fleet.recorder.targets import COORDINATES, click_on
from fleet.recorder.wording import Wording

Drafted = tuple[list[Step], int]
"""Some steps, and how many deeds they cover."""

_FOCUS = "The step before moves the focus only if it has to click. Clicking a text here is safer."
_DRAG = "A drag ends at coordinates, which fit only this screen."
_MOST_NOTCHES = 100


async def draft(sight: Sight, deeds: Sequence[Deed], earlier: Sequence[Step]) -> Drafted:
    """The steps for the first deed, and for those after it that belong to it."""
    try:
        steps, covered = await _Drafting(sight, deeds, earlier).steps()
    except Exception as error:  # The recording goes on, but the playbook must not pass this gap.
        note = f"What was done here could not be recorded: {as_fleet_error(error).message}"
        steps, covered = [Step("assert", {"that": False}, notes=[note])], 1
    for number, step in enumerate(steps):
        step.id, step.before = 1000 * deeds[0].id + number, deeds[0].before
    if steps:
        notes = [*steps[-1].notes, *(each.note for each in deeds[:covered] if each.note)]
        steps[-1].notes = list(dict.fromkeys(notes))
    return steps, covered


def leads_in(deed: Deed) -> bool:
    """Whether it may be only the way to a control, which a step finds by itself."""
    is_wheel = isinstance(deed, Scroll) and deed.direction in ("up", "down")
    return is_tab(deed) or (isinstance(deed, Scroll) and is_wheel and not deed.modifiers)


class _Drafting:
    def __init__(self, sight: Sight, deeds: Sequence[Deed], earlier: Sequence[Step]) -> None:
        self.sight, self.deeds, self.earlier = sight, deeds, earlier
        values = (each.secret or each.value for each in earlier if each.verb != "tick")
        self.wording = Wording(sight.host, filter(None, values))

    async def steps(self) -> Drafted:
        deeds = self.deeds
        lead = len(list(itertools.takewhile(leads_in, deeds)))
        if lead < len(deeds) and (found := await self._with_target(deeds[lead:], deeds[:lead])):
            return found[0], lead + found[1]
        first = deeds[0]
        if isinstance(first, Press):
            steps = first.drafted or await self._press(first, await click_on(self.sight, first))
            first.drafted = steps if len(deeds) > 1 else None
            return steps, 1
        if isinstance(first, Scroll):
            return [_scroll(first)], 1
        if isinstance(first, Given):
            # A pick that found no text has no settings.
            return [await self._given(first)] if first.settings else [], 1
        steps, covered = await (self._typing(first) if isinstance(first, Typing) else self._keys())
        if not self.earlier:
            text = await expects.landmark(self.sight, first.before, self.wording)
            steps[:0] = [Step("wait", {"text": text})] if text else []
        elif self.earlier[-1].verb in ("tick", "choose"):
            steps[0].notes.append(_FOCUS)
        return steps, covered

    async def _with_target(self, deeds: Sequence[Deed], lead: Sequence[Deed]) -> Drafted | None:
        first = deeds[0]
        scrolled = any(isinstance(d, Scroll) and changed_areas(d.before, d.after) for d in lead)
        seek = {"seek": True} if scrolled or getattr(first, "seek", False) else {}
        if found := await form_step(self.sight, deeds, self.earlier):
            step, last = found[0], self.earlier[-1] if self.earlier else None
            if last and (last.verb, last.target) == (step.verb, step.target):
                step.replaces, step.column = last, last.column if step.value_key else None
                seek = seek or {key: True for key in last.settings if key == "seek"}
            step.settings |= seek
            return [step], found[1]
        if isinstance(first, Given) and "field" in first.settings and lead:
            step = await self._given(first)
        elif isinstance(first, Press) and (lead or seek):
            step = await click_on(self.sight, first)
            if "x" in step.settings:
                return None
            await self._press(first, step)
        else:
            return None
        step.settings |= seek
        return [step], 1

    async def _press(self, press: Press, step: Step) -> list[Step]:
        step.settings |= _gesture(press)
        if press.to and COORDINATES not in step.notes:
            step.notes.append(_DRAG)
        await expects.propose(self.sight, step, press, self.wording, self.earlier)
        # A click that hit and changed nothing only took the machine over, unless typing follows.
        following = self.deeds[1:2]
        is_idle = "x" in step.settings and not changed_areas(press.before, press.after)
        return (
            [] if is_idle and not any(isinstance(d, Typing | Chord) for d in following) else [step]
        )

    async def _keys(self) -> Drafted:
        first = self.deeds[0]
        chords = list(itertools.takewhile(is_tab, self.deeds)) or [first]
        step = Step("key", {"keys": " ".join(d.keys for d in chords if isinstance(d, Chord))})
        if not is_tab(first):
            await expects.propose(self.sight, step, first, self.wording, self.earlier)
        return [step], len(chords)

    async def _typing(self, typing: Typing) -> Drafted:
        """Keys that went to no field. What is typed is checked run by run, between other keys."""
        steps: list[Step] = []
        for run in _runs(typing.strokes):
            if isinstance(run, list):
                steps.append(Step("key", {"keys": " ".join(run)}))
            elif not run.strip():
                steps.append(Step("key", {"keys": " ".join(["space"] * len(run))}))
            elif await self._echoed(run, typing):
                steps.append(Step("type", {"text": run}))
            else:
                steps.append(Step("type", {}, secret=run, notes=[NO_ECHO]))
        if not steps:
            return [Step("key", {"keys": "BackSpace"})], 1
        if steps[-1].verb == "key":
            await expects.propose(self.sight, steps[-1], typing, self.wording, self.earlier)
        elif typing.expect and steps[-1].secret is None:
            steps[-1].expect, steps[-1].expects = typing.expect, [typing.expect]
        return steps, 1

    async def _echoed(self, text: str, typing: Typing) -> bool:
        frames = [each.frame for each in reversed(typing.shots)]
        if await typed.echoed(self.sight, text, typing.before, frames):
            return True
        together = [each for each in self.deeds[1:] if each.before is typing.before]
        return bool(together) and await typed.echoed_at_a_prompt(
            self.sight, text, typing.before, together[-1].after
        )

    async def _given(self, given: Given) -> Step:
        step = Step(given.verb, dict(given.settings), expect=given.expect, timeout=given.timeout)
        if given.verb == "tick":
            step.settings.setdefault("checked", True)
        if given.verb in ("fill", "ui") and (text := step.value):
            label = step.label or str(step.settings.get("element", ""))
            frames = [each.frame for each in reversed(given.shots)]
            if typed.asks_for_secret(label):
                step.hide(text)
            elif not (given.verified or await typed.echoed(self.sight, text, given.before, frames)):
                step.hide(text)
                step.notes.append(NO_ECHO)
        step.expects = [given.expect] if given.expect else []
        return step


def _runs(strokes: Sequence[str]) -> list[str | list[str]]:
    """Texts, and the keys between them. A character that was taken back is left out."""
    kept: list[str] = []
    for stroke in strokes:
        if stroke == "BackSpace" and kept and len(kept[-1]) == 1:
            kept.pop()
        else:
            kept.append(stroke)
    groups = itertools.groupby(kept, key=lambda each: len(each) == 1)
    return ["".join(run) if is_text else list(run) for is_text, run in groups]


def _gesture(press: Press) -> Settings:
    settings: Settings = {}
    if press.to:
        settings = {"action": "drag", "to": list(press.to)}
    elif press.count in (0, 2):
        settings = {"action": "double" if press.count else "move"}
    elif press.count > 2:
        settings = {"clicks": min(press.count, _MOST_NOTCHES)}
    if press.button != "left":
        settings["button" if settings else "action"] = press.button
    return settings | ({"modifiers": "+".join(press.modifiers)} if press.modifiers else {})


def _scroll(scroll: Scroll) -> Step:
    settings: Settings = {"x": scroll.point.x, "y": scroll.point.y, "action": "scroll"}
    settings |= {"direction": scroll.direction, "clicks": min(scroll.notches, _MOST_NOTCHES)}
    settings |= {"modifiers": "+".join(scroll.modifiers)} if scroll.modifiers else {}
    return Step("click", settings, notes=[COORDINATES])
