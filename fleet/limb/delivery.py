"""How far one action's input has got. The promise "at most once" rests on this state.

    PLANNED --record--> RECORDED --write--> IN_DOUBT --confirm--> ARRIVED
                                               ^                     |
                                               +--- write, stall ----+

An action starts as PLANNED, and may send nothing. Its intent is recorded in the journal first, so
that a resume after a crash knows what was under way. Each write then puts the action IN_DOUBT: the
bytes have left, but nobody knows whether the machine got them. A round trip to the server, an
answer from the machine, or the effect on the screen confirms them. If the server later stops
answering, the action is in doubt again, because its effect can no longer be seen.

The state decides what a failure means. If nothing was sent, the step may be tried again. If the
link breaks or the time runs out while the action is in doubt, its outcome is `unknown`, and fleet
never repeats it unasked. A broken link gives `unknown` after arrival too, because the effect can
no longer be seen.

Arrival is not success. `verified` says separately that the effect was seen.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import Literal

from fleet.errors import Code, FleetError

State = Enum("State", ["PLANNED", "RECORDED", "IN_DOUBT", "ARRIVED"])
Event = Literal["record", "write", "confirm", "stall"]

# An event that is not listed for a state is a fault in the action.
_TRANSITIONS: dict[State, dict[Event, State]] = {
    State.PLANNED: {"record": State.RECORDED, "confirm": State.PLANNED, "stall": State.PLANNED},
    State.RECORDED: {"write": State.IN_DOUBT, "confirm": State.RECORDED, "stall": State.RECORDED},
    State.IN_DOUBT: {"write": State.IN_DOUBT, "confirm": State.ARRIVED, "stall": State.IN_DOUBT},
    State.ARRIVED: {"write": State.IN_DOUBT, "confirm": State.ARRIVED, "stall": State.IN_DOUBT},
}


class Delivery:
    """The state of one action. Only its `ActionContext` advances it."""

    def __init__(self) -> None:
        self.state = State.PLANNED
        self.stalled = False
        """The desktop's server has stopped answering."""
        self.complete = False
        """The action has nothing more to send."""
        self.verified = False

    @property
    def sent(self) -> bool:
        return self.state in (State.IN_DOUBT, State.ARRIVED)

    def advance(self, event: Event) -> None:
        if event not in _TRANSITIONS[self.state]:
            raise FleetError(Code.INTERNAL, "an action tried to send before its intent was written")
        self.state = _TRANSITIONS[self.state][event]
        self.stalled |= event == "stall"

    def checkpoint(self) -> Callable[[], None]:
        """A function that puts the state back to what it is now."""
        state = self.state
        return lambda: setattr(self, "state", state)

    def verdict_on(self, verb: str, error: FleetError) -> FleetError:
        """The error to report: `OUTCOME_UNKNOWN` if `error` hid what became of the input."""
        lost_sight = error.code in (Code.LIMB_GONE, Code.INTERNAL) and self.sent
        if lost_sight or (error.code is Code.TIMEOUT and self.state is State.IN_DOUBT):
            message = f"`{verb}` was sent, but {error.message}"
            return FleetError(Code.OUTCOME_UNKNOWN, message, data=error.data)
        return error

    def verdict_on_stop(self, verb: str, *, expects: bool) -> FleetError | None:
        """The error to report for an action that was cancelled. None if its work was done."""
        if not self.sent:
            return FleetError(Code.STOPPED, "stopped before anything was sent")
        if self.complete and self.state is State.ARRIVED and not expects:
            return None
        return FleetError(Code.OUTCOME_UNKNOWN, f"stopped while `{verb}` was under way")
