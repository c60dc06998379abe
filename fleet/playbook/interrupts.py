"""When to look for the popups that a playbook's `interrupts` name."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Sequence

from fleet.playbook.model import Interrupt
from fleet.screen import Frame

_MOST_FOR_A_STEP = 10
_ELEMENT_POLL_SECONDS = 0.5


class Interruptions:
    """Looks on behalf of one step: once in each frame, and not for ever."""

    def __init__(
        self,
        interrupts: Sequence[Interrupt],
        frame: Callable[[], Frame | None],
        deal: Callable[[], Awaitable[bool]],
    ) -> None:
        self._by_element = any(each.seen.watches_elements for each in interrupts)
        self._frame = frame
        self._deal = deal
        self._clear: Frame | None = None
        self._asked = 0.0
        self._handled = 0

    async def handle(self) -> bool:
        """Says whether there was one to deal with."""
        frame = self._frame()
        # An element can come with no new frame, and on a host with no screen.
        due = self._by_element and time.monotonic() - self._asked > _ELEMENT_POLL_SECONDS
        if self._handled == _MOST_FOR_A_STEP or not (due or (frame and frame is not self._clear)):
            return False
        handled = await self._deal()
        self._handled += handled
        self._clear, self._asked = (None, 0.0) if handled else (frame, time.monotonic())
        return handled
