"""Judging `connected` and `disconnected`."""

from __future__ import annotations

import time
from contextlib import suppress

import anyio

from fleet.actions.conditions.check import Check, Sighting
from fleet.errors import FINAL_CODES, Code, FleetError

_REDIAL_SECONDS = 1.0
_PING_SECONDS = 1.0


class Connected(Check):
    survives_disconnect = True
    _next_dial = 0.0

    async def holds(self) -> Sighting | None:
        context = self.context
        if time.monotonic() < self._next_dial:
            return None
        own, *side = context.limb.channels
        remade = False
        for channel in (own, *(each for each in side if each.opened)):
            if await channel.answers():
                continue
            context.require_logon_permission(channel)
            await channel.close()
            try:
                with anyio.move_on_after(max(context.remaining, 1.0)):
                    await context.open(channel, explicit=True)
            except FleetError as error:
                if error.code in (*FINAL_CODES, Code.LEASE_REVOKED, Code.LEASE_NOT_HELD):
                    raise
                self.why_not = error.message
            if not channel.link:
                self._next_dial = time.monotonic() + _REDIAL_SECONDS
                return None
            remade = True
            if channel is context.limb.shell:
                context.handle.terminal_cursors = {}
        if not context.limb.desktop:
            return Sighting(proves=remade or not context.sent)
        await context.desktop()
        return Sighting(context.frame() if remade else None, remade or not context.sent)


class Disconnected(Check):
    survives_disconnect = True
    _next_ping = 0.0

    async def prepare(self) -> None:
        own = self.context.limb.channels[0]
        # A link must be open before it can be seen to end. But fleet makes no logon just for that.
        if not own.opened and not own.endpoint.transport.opens_with_logon:
            with suppress(FleetError), anyio.move_on_after(3.0):
                await self.context.open(own)
        self._alive = [each for each in self.context.limb.channels if each.link]

    async def holds(self) -> Sighting | None:
        context = self.context
        if context.limb.desktop and context.limb.desktop.ending == "displaced":
            raise context.limb.desktop.gone()
        if not context.sent and (not self._alive or context.limb.channels[0].state == "lost"):
            return Sighting()
        watched = [each for each in context.limb.channels if each in self._alive or each.link]
        if (
            context.sent
            and context.in_doubt
            and not (context.limb.shell and context.limb.shell.link)
        ):
            watched += [each for each in context.limb.channels if each.opened]
        if any(not each.link for each in watched):
            return Sighting()
        self._alive = watched
        if time.monotonic() >= self._next_ping:
            # A machine that has rebooted says nothing until it is sent something.
            for channel in watched:
                await channel.answers()
            self._next_ping = time.monotonic() + _PING_SECONDS
        return None
