"""One action's use of a limb. Everything that changes a machine goes through here.

The order is fixed. First `commit` writes the intent to the journal. Then `send` checks the lease,
and the fence if it is given one, and writes to the machine. There is no await between those checks
and the write, so no other task can run in between. `delivery.py` tracks what is known about the
input after that.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from typing import Any, TypeVar

import anyio

from fleet.errors import Code, FleetError
from fleet.events import ConnectEnded
from fleet.inventory.host import Capability, Endpoint
from fleet.limb.channels import Channel, DesktopChannel, ShellChannel
from fleet.limb.connector import ConnectOptions, Reached
from fleet.limb.delivery import Delivery, State
from fleet.limb.handle import LimbHandle
from fleet.limb.occupied import give_way
from fleet.limb.step import StepContext
from fleet.limb.time_limit import TimeLimit
from fleet.redact import scrub
from fleet.results import Problem, Status
from fleet.screen import Frame, Rect
from fleet.screen.changes.differences import Repaints
from fleet.screen.changes.proof import Aim
from fleet.screen.live import LiveScreen
from fleet.store.schema import AuditRow
from fleet.transport.base import Desktop, Shell
from fleet.transport.inputs import Button, Input, Key, Move, Wheel

_Link = TypeVar("_Link", Desktop, Shell)

_LEASE_POLL_SECONDS = 0.1
_SILENCE_SECONDS = 0.5
# This is less than the grace after the deadline, so that the error can say what was wrong.
_SHORTEST_CATCH_UP = 2.0
_UNCONFIRMED = "arrival is unconfirmed: this server gave no proof that it read the input"


class ActionContext(TimeLimit):
    """What an action's `perform` works with: the machine, its deadline, and its result so far."""

    def __init__(
        self, handle: LimbHandle, step: StepContext, verb: str, detail: str, timeout: float
    ):
        super().__init__(timeout)
        self.handle = handle
        self.host = step.host or handle.host
        self.limb = handle.limb
        self.caller = handle.caller
        self.step = step
        self.data: dict[str, Any] = {}
        """What the action reports. It becomes the result's `data`."""
        self.aim: Aim | None = None
        """Where its last gesture pointed."""
        self.proves_by_change = False
        """Whether its `expect` takes a change for proof, so that hover must be kept apart."""
        self.typed: str | None = None
        """The text that it typed. It is empty for a secret."""
        self.filled: Rect | None = None
        """The field whose text it replaced, if the new text was proved."""
        self.repaints: Repaints | None = None
        """What was repainted since the first input, if `track_repaints` asked for that."""
        self.first_frame: Frame | None = None
        """The screen as the action found it."""
        self.searched: Frame | None = None
        """The last frame on which a target or a condition was looked for."""
        self.seen_at: float | None = None
        """When the frame arrived on which a condition held."""
        self.first_input_at: float | None = None
        self.input_at: float | None = None
        """When its last input left. A move of the pointer after other input does not count."""
        self.before_sending: list[Callable[[], Awaitable[None]]] = []
        """Called just before the first input, to note what the effect will be compared with."""
        self._entry = AuditRow(
            step.run, secrets.token_hex(8), time.time(), step.key, self.caller.name,
            self.caller.surface, self.host.name, verb, scrub(detail),
        )  # fmt: skip
        self.delivery = Delivery()
        """For `perform`, which draws the verdict from it. An action uses the methods below."""
        self._leased = self._tracking = False
        self._held: list[Key | Button] = []
        self._desktop: Desktop | None = None

    @property
    def sent(self) -> bool:
        """Whether anything has left for the machine."""
        return self.delivery.sent

    @property
    def in_doubt(self) -> bool:
        """Whether it is unknown what became of the last thing that was sent."""
        return self.delivery.state is State.IN_DOUBT

    @property
    def verified(self) -> bool:
        return self.delivery.verified

    @property
    def screen(self) -> LiveScreen:
        screen = self.desktop_channel.screen
        # Callers share the screen, and each may ignore other areas.
        screen.causes.ignore = self.host.ignore
        return screen

    @property
    def desktop_channel(self) -> DesktopChannel:
        if self.limb.desktop is None:
            raise FleetError(
                Code.WRONG_PROTOCOL,
                f"this {self.limb.protocol.upper()} host has no screen",
                "Use `run`, `files` or `term` on it.",
            )
        return self.limb.desktop

    @property
    def shell_channel(self) -> ShellChannel:
        if self.limb.shell is None:
            raise FleetError(
                Code.WRONG_PROTOCOL,
                f"this {self.limb.protocol.upper()} host has no SSH channel",
                "Give it an `ssh` or a `winrm` setting in the inventory.",
            )
        return self.limb.shell

    def require(self, capabilities: Iterable[Capability]) -> None:
        for capability in sorted(capabilities):
            if not self.handle.may(capability):
                whose = "the host" if capability not in self.host.allow else "this caller"
                raise FleetError(Code.POLICY_DENIED, f"`{capability}` is not allowed for {whose}")

    def warn(self, warnings: Sequence[str]) -> None:
        if warnings:
            self.data.setdefault("warnings", []).extend(warnings)

    def note(self, remark: str) -> None:
        """Add to what the audit trail says of this action."""
        if remark not in self._entry.detail:
            self._entry = self._entry._replace(detail=f"{self._entry.detail}; {scrub(remark)}")

    async def lease(self) -> None:
        """Hold the lease until the action ends."""
        if not self._leased:
            with nullcontext() if self.handle.holds_lease else self.deadline_paused():
                await self.handle.need_lease(0.0 if self.caller.agent else self.timeout)
            self._leased = True

    async def desktop(self) -> Desktop:
        """The desktop, open and up to date. If its link breaks, this action does not reconnect."""
        if self._desktop is not None:
            return self._live_desktop()
        desktop = await self.open(self.desktop_channel)
        self._desktop = desktop
        await self.catch_up()
        self.first_frame = self.first_frame or self.screen.frame
        self.handle.screen_opened(self.screen.frame)
        return desktop

    async def catch_up(self, silence: float = _SILENCE_SECONDS) -> None:
        """Make sure that the frame is current.

        A still screen and a stalled link look the same, so after `silence` the server must answer.
        """
        silent = time.monotonic() - self.desktop_channel.last_heard >= silence
        desktop = self._live_desktop()
        # A transport may say that `refresh` has nothing to do, which spares us a timer.
        if not silent and getattr(desktop, "is_current", False):
            return
        with anyio.move_on_after(max(self.remaining, _SHORTEST_CATCH_UP)):
            await desktop.refresh(doubt=silent)
            return
        self.delivery.advance("stall")
        if time.monotonic() - self.desktop_channel.last_heard < _SILENCE_SECONDS:
            raise FleetError(Code.TIMEOUT, "the link is too slow for the picture to catch up")
        raise FleetError(Code.TIMEOUT, "the server stopped answering")

    async def shell(self) -> Shell:
        return await self.open(self.shell_channel)

    def require_logon_permission(self, channel: Channel[Any]) -> None:
        # A logon can create a session or displace a person, so it needs the lease too.
        if channel.endpoint.transport.opens_with_logon:
            self.require([Capability.LOGON])

    async def open(self, channel: Channel[_Link], *, explicit: bool = False) -> _Link:
        if link := channel.link:
            return link
        self.require_logon_permission(channel)
        if channel.endpoint.transport.opens_with_logon:
            await self.lease()
            if self.host.if_occupied == "yield":
                with self.deadline_paused():
                    await give_way(channel, self.shell if self.limb.shell else None)
        self._desktop = None if channel is self.limb.desktop else self._desktop
        with self.deadline_paused(uses_up_timeout=explicit):
            return await channel.open(
                self._connect_options(), self._report_connect, explicit=explicit
            )

    async def reach(self, channel: Channel[Any]) -> None:
        """Open a channel, but stop before any logon."""
        if not channel.endpoint.transport.opens_with_logon:
            await self.open(channel)
        elif not channel.link:
            with self.deadline_paused(), suppress(Reached):
                await channel.probe(self._connect_options(sign_in=False))

    def frame(self) -> Frame:
        """The screen now, once `desktop` has opened it."""
        self._live_desktop()
        return self.screen.frame

    async def pause(self, seconds: float) -> None:
        """Wait for the next frame, for at most so long. A person who takes over ends the wait."""
        seconds = max(0.0, min(seconds, _LEASE_POLL_SECONDS))
        await (self.screen.wait(seconds) if self.limb.desktop else anyio.sleep(seconds))
        if self.handle.holds_lease and (self._leased or self.step.in_playbook):
            self.handle.check_lease()

    async def sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            await self.pause(left)

    def track_repaints(self) -> None:
        self._tracking = True

    async def commit(self) -> None:
        """Take the lease, and write the intent to the disk. If that fails, nothing can be sent."""
        await self.lease()
        # Only a transport whose servers lose a connection's first input has this.
        prepare = getattr(self._desktop, "prepare_input", None)
        if prepare and self.handle.may(Capability.INPUT):
            await prepare()
        for reading in () if self.sent else self.before_sending:
            await reading()
        if self.delivery.state is State.PLANNED:
            if self.step.observer:
                self.step.observer.about_to_send(self.screen.frame if self._desktop else None)
            with self.deadline_paused():
                await self.step.journal.commit(self._entry)
            self.delivery.advance("record")
        if self._desktop and self.desktop_channel.link:
            await self.catch_up(_SILENCE_SECONDS * 3)  # Finding the target may have taken long.

    def sending(self, fence: Callable[[], None] | None = None) -> None:
        """Check the lease and any `fence`, and count the input as sent.

        The write must follow, with no await in between.
        """
        if self.step.observer and not self.sent:
            self.step.observer.check_stop()
        try:
            if fence:
                fence()
        finally:
            # The lease comes last, because the fence takes time. If both fail, the takeover is the
            # better explanation.
            self.handle.check_lease()
        if self.caller.check_before_write:
            self.caller.check_before_write()
        self.delivery.advance("write")
        self.input_at = time.monotonic()
        self.first_input_at = self.first_input_at or self.input_at
        if self._tracking and self.repaints is None:
            self.repaints = Repaints(self.screen.frame)
            self.screen.listeners.append(self.repaints.add)

    def send(self, inputs: Sequence[Input], fence: Callable[[], None] | None = None) -> None:
        """Write keys and pointer events to the desktop, if `fence` and the lease allow it."""
        desktop, count_as_unsent = self._live_desktop(), self.checkpoint()
        earlier, only_moves = self.input_at, all(isinstance(each, Move) for each in inputs)
        self.sending(fence)
        if only_moves and earlier:
            self.input_at = earlier
        try:
            desktop.send(inputs)
        except FleetError:
            count_as_unsent()
            raise
        self.screen.causes.note_input(only_moves=only_moves)
        for each in inputs:
            if isinstance(each, Move):
                self.screen.causes.note_pointer(each.x, each.y, self.screen.frame.generation)
            elif isinstance(each, Key | Button):
                self._held = [held for held in self._held if held.name != each.name]
                self._held += [each] if each.down else []

    def move_aside(self, move: Move | Wheel) -> None:
        """Move the pointer, or scroll, to see better. It needs the lease, but counts as unsent."""
        count_as_unsent = self.checkpoint()
        self.send([move])
        count_as_unsent()

    async def confirm(self) -> None:
        """Wait until the server has read all that was sent."""
        with anyio.move_on_after(max(self.remaining, 1.0)):
            if await self._live_desktop().sync() is not False:
                self.mark_arrived()
            elif _UNCONFIRMED not in self.data.get("warnings", ()):
                self.warn([_UNCONFIRMED])
            return
        raise FleetError(Code.TIMEOUT, "the server stopped answering")

    def mark_arrived(self) -> None:
        """The machine has answered, so what was sent is no longer in doubt."""
        self.delivery.advance("confirm")

    def mark_verified(self, seen: bool = True) -> None:
        """Make the result `verified`. Call it only when the effect itself was observed."""
        self.delivery.verified = seen

    def checkpoint(self) -> Callable[[], None]:
        """Take this before `sending`, and call it if it turns out that nothing left."""
        restore_delivery, repaints = self.delivery.checkpoint(), self.repaints
        first_input_at, input_at = self.first_input_at, self.input_at

        def count_as_unsent() -> None:
            restore_delivery()
            # What changes before the next attempt must not pass for the effect of that attempt.
            if self.repaints and self.repaints is not repaints:
                self.screen.listeners.remove(self.repaints.add)
            self.repaints, self.first_input_at, self.input_at = repaints, first_input_at, input_at

        return count_as_unsent

    def release_keys(self) -> None:
        """Release held keys and buttons. It needs no lease, as it often follows a takeover."""
        held, self._held = self._held, []
        if held and self._desktop:
            with suppress(FleetError):
                self._desktop.send([type(each)(each.name, False) for each in reversed(held)])  # type: ignore[arg-type]

    def end(self, error: Problem | None, status: Status) -> AuditRow:
        """Release held keys and buttons, and return the audit entry."""
        self.release_keys()
        if self.repaints:
            self.screen.listeners.remove(self.repaints.add)
        if self._leased:
            self.handle.done_with_lease()
        denied = error and error.code in (Code.POLICY_DENIED, Code.SECRET_BLOCKED)
        return self._entry._replace(
            decision="denied" if denied else "allowed",
            status=status.value,
            code=error.code.value if error else None,
            sent=self.sent,
        )

    def _live_desktop(self) -> Desktop:
        if self._desktop is None or self.desktop_channel.link is not self._desktop:
            raise self.desktop_channel.gone()
        return self._desktop

    def _connect_options(self, *, sign_in: bool = True) -> ConnectOptions:
        step = self.step
        return ConnectOptions(self.caller.secrets, step.gate, step.connect_within, sign_in)

    def _report_connect(self, endpoint: Endpoint, seconds: float, error: FleetError | None) -> None:
        where = endpoint.protocol, endpoint.address, endpoint.port
        problem = Problem.of(error) if error else None
        event = ConnectEnded(self.step.run, self.host.name, *where, seconds, problem)
        self.handle.events.emit(event)
