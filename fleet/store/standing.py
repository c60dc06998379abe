"""Where a recorded run left one host, and so what may be done with the host next."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from fleet.errors import Code
from fleet.results import Status
from fleet.store.recorded import RecordedHost, RecordedRun
from fleet.store.schema import ALWAYS, ON_FAILURE, STEPS, ItemRow, StepKey

CONTROLLER_FAULTS = (Code.STOPPED, Code.LEASE_NOT_HELD, Code.JOURNAL_FAILED)
"""These blame the controller, such as a laptop that slept, so the host can be resumed."""


@dataclass(frozen=True)
class Standing:
    run: RecordedRun
    name: str
    recovers: bool
    """Whether the playbook has `recover` steps."""

    @property
    def host(self) -> RecordedHost:
        return self.run.hosts[self.name]

    @property
    def status(self) -> Status:
        return self.host.result.status

    @property
    def was_cut_short(self) -> bool:
        """Whether the controller ended it, and not the playbook or the machine."""
        host, error = self.host, self.host.result.error
        if host.row.checked or self.status is Status.YIELDED:
            return False
        blames_controller = error is not None and error.code in CONTROLLER_FAULTS
        return blames_controller or not host.row.result or bool(host.unfinished)

    @property
    def yielded_untouched(self) -> bool:
        """Whether a person had it before its first step, so that nothing was left half done."""
        began = self.host.step_rows or self.host.in_flight or self.left_mid_item
        return self.status is Status.YIELDED and not began

    @property
    def began_items(self) -> bool:
        return self._last_step is not None

    @property
    def began_handlers(self) -> bool:
        return any(key.section in (ON_FAILURE, ALWAYS) for key in self.host.keys.values())

    @property
    def left_mid_item(self) -> bool:
        """Whether its desktop may still show part of an item."""
        if self.status is Status.OK:
            return False
        if (item := self._last_item) is None:
            # A lost worker may not have reported its steps.
            own = (each for each in self.run.result.items.values() if each.host == self.name)
            return any(each.entered == "maybe" for each in own)
        result = self.run.result.items[item.item]
        finished = result.status is Status.OK and item.host == self.name and not result.resolved
        return not finished or self.status is Status.UNKNOWN

    @cached_property
    def item_to_finish(self) -> ItemRow | None:
        """The item that a resume goes on with. Replaying a failed one fails the host again."""
        if not self.was_cut_short:
            return None
        if claim := self.run.claims.get(self.name):
            # Nobody knows what became of the form meanwhile, so an open item starts over if it can.
            starts_over = self.recovers and self.run.result.items[claim.item].entered == "no"
            return None if starts_over else claim
        item = self._last_item
        if item and item.host == self.name and not self.recovers:
            result = self.run.result.items[item.item]
            return item if result.status is not Status.OK and not result.resolved else None
        return None

    @cached_property
    def needs_check(self) -> bool:
        """Whether nothing may be sent to it until an operator has looked at it."""
        host = self.host
        if host.row.checked or self.status is Status.OK:
            return False
        if self.status is Status.YIELDED:
            return not self.yielded_untouched
        if self.recovers and (self.began_items or self.left_mid_item):
            return False
        if self.was_cut_short:
            in_doubt = host.in_flight is not None or "in doubt" in host.unfinished.values()
            abandoned = self.item_to_finish is None and self.left_mid_item and self._sent_last_item
            return in_doubt or abandoned
        return self.status is Status.UNKNOWN or self._left_uncommitted_input

    @property
    def may_resume(self) -> bool:
        """Whether `resume=` uses it."""
        if self.needs_check:
            return False
        never_reached = self.status is Status.UNREACHABLE and not self.host.steps
        if self.was_cut_short or never_reached or self.yielded_untouched:
            return True
        cleared = bool(self.host.row.checked) or self.status is Status.UNKNOWN
        return cleared and (not self.run.items or self.run.has_unclaimed_items)

    @property
    def may_retry(self) -> bool:
        """Whether `failed=` may start it from the first step."""
        if self.needs_check:
            return False
        return self.status is not Status.UNKNOWN or bool(self.host.row.checked) or self._recoverable

    @property
    def _recoverable(self) -> bool:
        return self.recovers and self.left_mid_item

    @cached_property
    def _last_step(self) -> StepKey | None:
        keys = reversed(self.host.keys.values())
        return next((key for key in keys if key.item in self.run.items), None)

    @property
    def _last_item(self) -> ItemRow | None:
        return self.run.items.get(self._last_step.item or "") if self._last_step else None

    @property
    def _sent_last_item(self) -> bool:
        last = self._last_step
        return bool(last and any(r.sent for r in self.host.rows_of(last.item or "", last.attempt)))

    @property
    def _left_uncommitted_input(self) -> bool:
        """The next item would be typed after what is left of this one."""
        if not (last := self._last_step) or not self.left_mid_item:
            return False
        rows = self.host.rows_of(last.item or "", last.attempt)
        own = [row for row in rows if row.sent and self.host.keys[row.step].section == STEPS]
        return any(row.entered == "no" for row in own)
