"""What an action is told of the run and the step that it belongs to."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from fleet.inventory.host import Host
from fleet.limb.gate import Gate
from fleet.screen import Frame
from fleet.store.home import run_folder
from fleet.store.journal import Journal


class StepObserver(Protocol):
    """How a run follows an action's input, to stop it cleanly and to record how far it got."""

    def check_stop(self) -> None:
        """Called just before the first write, and between keys. Raises if the run is stopping."""

    def about_to_send(self, screen: Frame | None) -> None:
        """What this puts in the journal is on the disk before anything is sent."""

    def delivered(self, data: dict[str, Any], before: Frame | None) -> None:
        """All has been sent, and has arrived. `before` is the screen as the first input left."""


@dataclass(frozen=True, slots=True)
class SentEarlier:
    """Says that an action's input went before an interruption, so only its `expect` is left."""

    before: Frame | None


@dataclass(frozen=True, slots=True)
class StepContext:
    """The run and the step that an action belongs to."""

    run: str
    journal: Journal
    gate: Gate
    key: str = ""
    """The step's place in its playbook, as the journal records it."""
    connect_within: float = math.inf
    in_playbook: bool = False
    on_waiting: Callable[[], Awaitable[bool]] | None = None
    """Called while the action waits on the screen. Says whether it dealt with a popup."""
    home: Path | None = None
    """The state folder."""
    host: Host | None = None
    """The host with a playbook's settings added."""
    observer: StepObserver | None = None
    keys_sent: int = 0
    """How many of the action's keys went before a stop. They are not sent again."""
    sent_earlier: SentEarlier | None = None
    measured: bool = False
    """Whether the step has a `measure`, so that the very first frame of its effect matters."""

    @property
    def folder(self) -> Path | None:
        """Where a failed step's screenshot goes."""
        return self.home and run_folder(self.home, self.run)
