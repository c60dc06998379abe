"""The action behind `fleet close`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fleet.actions.base import Action

if TYPE_CHECKING:
    from fleet.limb.turn import Turn


class Close(Action):
    """Give up the lease. The server then lets go of the limb."""

    verb = "close"

    async def perform(self, turn: Turn) -> None:
        turn.grip.release_lease(now=True)
