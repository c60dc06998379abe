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
_NOT_PERMITTED = (0x09, 0x0A)
_LICENSING, _BROKER = range(0x100, 0x200), range(0x400, 0x500)


class Ended(FleetError):
    def __init__(self, ending: Ending, message: str, code: Code = Code.UNREACHABLE) -> None:
        super().__init__(code, message)
        self.ending = ending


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
