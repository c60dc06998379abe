"""Why a server ends a connection: the Set Error Info PDU (2.2.5.1.1)."""

from __future__ import annotations

from fleet.errors import Code, FleetError
from fleet.transport.base import Ending

# A disconnection that someone asked for counts as a logoff, so that fleet does not undo it.
_REASONS: dict[int, tuple[Ending, str]] = {
    0x01: ("logoff", "an administrator disconnected the session"),
    0x02: ("logoff", "an administrator logged the session off"),
    0x03: ("dropped", "the session was idle for longer than the server allows"),
    0x04: ("dropped", "the session reached the server's time limit"),
    0x05: ("displaced", "another logon took over the session"),
    0x06: ("dropped", "the server ran out of memory"),
    0x07: ("dropped", "the server denied the connection"),
    0x09: ("dropped", "the account may not log on to this machine"),
    0x0A: ("dropped", "the server wants the password typed at its logon screen"),
    0x0B: ("logoff", "the session's user disconnected it"),
    0x0C: ("logoff", "the session's user logged off"),
    0x19: ("dropped", "the machine is shutting down"),
    0x1A: ("dropped", "the machine is restarting"),
}
_OCCUPIED = (Code.LEASE_REVOKED, "Try again when that person has logged off.")
_DIALOGS: dict[int, tuple[Ending, str, Code, str]] = {
    0xFFFFFFF8: ("displaced", "Windows says that the session is busy", *_OCCUPIED),
    0xFFFFFFF9: ("displaced", "the person who is logged on refused to be disconnected", *_OCCUPIED),
    0xFFFFFFFA: (
        "logoff",
        "the password is right, but Windows shows its No Permission dialog",
        Code.AUTH_FAILED,
        "Check that the account is in Remote Desktop Users, and who else is logged on.",
    ),
    0xFFFFFFFB: (
        "displaced",
        "someone else is logged on, and Windows asks whether to disconnect them",
        *_OCCUPIED,
    ),
    0xFFFFFFFC: (
        "logoff",
        "the account has several sessions here, and Windows asks which one to use",
        Code.UNREACHABLE,
        "Log off all of them but one.",
    ),
}
_NOT_PERMITTED = (0x09, 0x0A)
_LICENSING, _BROKER = range(0x100, 0x200), range(0x400, 0x500)


class Ended(FleetError):
    def __init__(
        self, ending: Ending, message: str, code: Code = Code.UNREACHABLE, hint: str | None = None
    ) -> None:
        super().__init__(code, message, hint)
        self.ending = ending


class AtDialog(Ended):
    """Windows took the password, and shows a dialog instead of the desktop. fleet never answers
    one, because a key could throw a person out of their session."""


def dialog_for(notice: int) -> AtDialog | None:
    """Read a notice of the Logon Errors Info (2.2.10.1.1.4.1.1)."""
    return AtDialog(*_DIALOGS[notice]) if notice in _DIALOGS else None


def ended_by(error_info: int) -> Ended:
    if error_info in _REASONS:
        code = Code.AUTH_FAILED if error_info in _NOT_PERMITTED else Code.UNREACHABLE
        return Ended(*_REASONS[error_info], code)
    reason = "the server ended the connection"
    if error_info in _LICENSING:
        reason = "the server granted no licence"
    elif error_info in _BROKER:
        reason = "the broker could not provide a desktop"
    return Ended("dropped", f"{reason} (error info {error_info:#x})")
