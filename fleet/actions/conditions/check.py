"""What the check for each kind of condition has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from fleet.actions.conditions.condition import Condition
from fleet.errors import Code
from fleet.limb.context import ActionContext
from fleet.screen import Frame


@dataclass(frozen=True, slots=True)
class Sighting:
    frame: Frame | None = None
    proves: bool = True
    """False when the condition holds, but held before the input too."""
    data: dict[str, Any] = field(default_factory=dict)
    seen: Frame | None = None
    """The frame that counts as seen, if that is not the one on which the condition held."""


@dataclass(eq=False)
class Check(ABC):
    survives_disconnect: ClassVar[bool] = False

    context: ActionContext
    condition: Condition
    settle: float
    poll_seconds: float = 1.0
    """How long to wait, if no frame comes, before asking again."""
    why_not: str = ""
    error_code: Code | None = None
    """What a `wait` fails with, if `why_not` is more than a matter of time."""
    is_last_chance: bool = False
    """Whether it will not be asked again."""

    def __post_init__(self) -> None:  # noqa: B027 (some need nothing)
        """Set up the check's own state."""

    async def prepare(self) -> None:  # noqa: B027 (most need nothing)
        """Called before the action's input."""

    def on_frame(self, frame: Frame) -> None:  # noqa: B027 (most need nothing)
        """Called for each frame that arrives during the wait."""

    @abstractmethod
    async def holds(self) -> Sighting | None: ...

    @property
    def before(self) -> Frame | None:
        """The screen as the action's first input left."""
        return self.context.repaints.start if self.context.repaints else None
