"""A person's input to the screen that they have open."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable

import anyio

from fleet.errors import Code, FleetError
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext
from fleet.limb.handle import LimbHandle
from fleet.limb.step import StepContext
from fleet.recorder.recorder import Recorder
from fleet.results import Problem, Status
from fleet.screen import Rect
from fleet.serve.wall.messages import LATE_SECONDS, Gesture
from fleet.transport.inputs import Button, Character, Input, Key, Move, Wheel
from fleet.transport.keys import key_named
from fleet.wording import counted

# Input counts as one action, with one line in the audit trail, until a pause this long.
_PAUSE_SECONDS = 2.0
_TIMEOUT_SECONDS = 30.0
_COUNTED = {"down": "click", "text": "character", "key": "key", "wheel": "wheel turn"}


class Interrupted(FleetError):
    """Input was held up. What the person types next would arrive without its beginning."""

    def __init__(self, why: str) -> None:
        super().__init__(Code.TIMEOUT, f"{why}, so your input was not sent")


class WallInput:
    def __init__(
        self, step: StepContext, handle: LimbHandle, recorder: Callable[[], Recorder | None]
    ) -> None:
        self._recorder = recorder
        self._step = step
        self._handle = handle
        self._context: ActionContext | None = None
        self._last_input = 0.0
        self._counts: Counter[str] = Counter()
        self._modifiers: list[str] = []
        self._buttons: set[str] = set()
        self._interrupted = False
        self.warnings: list[str] = []
        """Why the last gesture may not have arrived as it was meant."""

    async def do(self, gesture: Gesture) -> None:
        self.release_if_idle()
        self.warnings = []
        if gesture.type in ("lift", "down"):
            self._interrupted = False
        if gesture.type == "lift":
            self.release()
            return
        if self._interrupted:
            raise Interrupted("earlier input was held up")
        if self._context is None:
            follows = gesture.type in ("move", "wheel") and self._has_machine()
            if not (gesture.takes_over or follows):
                return
        try:
            await self._send(gesture)
        except FleetError as error:
            self._interrupted = isinstance(error, Interrupted) and gesture.takes_over
            self.release(error)
            raise

    def release_if_idle(self) -> None:
        """End the action after a pause, or at once if the machine has been given back."""
        if self._context is None:
            return
        self._handle.forget_lost_lease()
        paused = time.monotonic() - self._last_input > _PAUSE_SECONDS
        if not self._handle.holds_lease or (paused and not (self._modifiers or self._buttons)):
            self.release()

    def release(self, error: FleetError | None = None) -> None:
        """Release every key and button, and write the action to the audit trail."""
        context, self._context = self._context, None
        if context is None:
            return
        status = Status.of(error.code) if error else Status.OK
        entry = context.end(Problem.of(error) if error else None, status)
        counts = [counted(count, what, commas=False) for what, count in self._counts.items()]
        detail = ", ".join(counts) or ("pointer moves" if context.sent else "")
        self._step.journal.put(entry._replace(detail=detail))
        self._counts.clear()
        if self._modifiers and (recorder := self._recorder()):
            recorder.note_release()
        self._modifiers.clear()
        self._buttons.clear()

    def _has_machine(self) -> bool:
        handle = self._handle
        lease = handle.leases.status(handle.limb.machine)
        is_theirs = lease["state"] == "person" and lease["holder"] == handle.caller.name
        return is_theirs and handle.may(Capability.INPUT)

    async def _send(self, gesture: Gesture) -> None:
        self._last_input = time.monotonic()
        if gesture.is_late:
            raise Interrupted("the connection stalled")
        context = self._context or await self._begin()
        with anyio.move_on_after(LATE_SECONDS) as waiting:
            desktop = await context.desktop()
            if gesture.takes_over:
                # A frozen desktop would keep what is written to it, and act on it when it thaws.
                await context.catch_up()
        if waiting.cancelled_caught:
            raise Interrupted("the desktop does not answer")
        inputs = self._inputs(gesture)
        self.warnings = desktop.check(inputs)
        if recorder := self._recorder():
            await recorder.before_input(inputs, gesture.at)

        def fence() -> None:
            # A person sees the screen live, so only a delay or a new geometry can mislead them.
            if gesture.is_late:
                raise Interrupted("the connection stalled")
            frame = context.frame()
            if frame.epoch != gesture.epoch:
                message = "the screen was resized or reconnected, so that input was not sent"
                raise FleetError(Code.GEOMETRY_CHANGED, message)
            if not frame.bounds.contains(Rect(gesture.x, gesture.y, 1, 1)):
                raise FleetError(Code.OUT_OF_BOUNDS, "the pointer is outside the screen")

        if inputs:
            context.send(inputs, fence)
            if recorder:
                recorder.note_input(inputs)
        if gesture.type in _COUNTED:
            self._counts[_COUNTED[gesture.type]] += 1

    async def _begin(self) -> ActionContext:
        context = ActionContext(self._handle, self._step, "input", "", _TIMEOUT_SECONDS)
        self._context = context
        context.require([Capability.LOOK, Capability.INPUT])
        # Do not reconnect: the input was aimed at an old picture.
        if not context.desktop_channel.link:
            raise context.desktop_channel.gone()
        lease = context.handle.leases.status(context.limb.machine)
        if lease["state"] == "person" and lease["holder"] != context.caller.name:
            raise FleetError(Code.LEASE_REVOKED, f"{lease['holder']} has this machine")
        await context.lease()  # Take the lease first, so that programs stop at once.
        await context.commit()
        return context

    def _inputs(self, gesture: Gesture) -> list[Input]:
        """Press modifiers only with a key, click or wheel. A character brings its own Shift."""
        kind = gesture.type
        wanted: list[str] = [] if kind == "text" else list(dict.fromkeys(gesture.modifiers))
        if kind in ("modifiers", "move", "up"):
            wanted = [name for name in self._modifiers if name in wanted]
        before, self._modifiers = self._modifiers, wanted
        inputs: list[Input] = [Key(name, False) for name in before if name not in wanted]
        inputs += [Key(name, True) for name in wanted if name not in before]
        if kind in ("move", "down", "up", "wheel"):
            inputs.append(Move(gesture.x, gesture.y))
        if kind == "down":
            self._buttons.add(gesture.button)
            inputs.append(Button(gesture.button, True))
        elif kind == "up" and gesture.button in self._buttons:
            self._buttons.remove(gesture.button)
            inputs.append(Button(gesture.button, False))
        elif kind == "wheel":
            inputs.append(Wheel(gesture.direction))
        elif kind == "key":
            name = key_named(gesture.key)
            inputs += [Key(name, True), Key(name, False)]
        elif kind == "text":
            inputs += map(Character, gesture.key)
        return inputs
