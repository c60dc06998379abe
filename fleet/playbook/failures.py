"""How a step's failure ends its host's work."""

from __future__ import annotations

from fleet.errors import Code
from fleet.results import Problem, Status
from fleet.screen import Frame

WITHHELD = "held a secret, which the journal does not keep, so this host cannot be resumed"

# After these a host must do nothing more: someone else has the machine, or the journal failed.
STOP_AT_ONCE = (Code.LEASE_REVOKED, Code.LEASE_NOT_HELD, Code.JOURNAL_FAILED)


class HostFailed(Exception):
    """A step failed. `searched` is the frame on which it did not find its target."""

    def __init__(self, status: Status, error: Problem, searched: Frame | None = None) -> None:
        self.searched = searched
        self.status = status
        self.error = error

    @property
    def is_final(self) -> bool:
        """Whether it ends the host even with `retries` or `ignore_errors`."""
        return self.status is Status.UNKNOWN or self.error.code in STOP_AT_ONCE
