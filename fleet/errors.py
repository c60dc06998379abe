"""Error codes, and the one exception that carries them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any

from fleet.redact import scrub


class Code(StrEnum):
    """Why something did not succeed. Programs may rely on these names."""

    BAD_REQUEST = "BAD_REQUEST"
    UNREACHABLE = "UNREACHABLE"
    AUTH_FAILED = "AUTH_FAILED"
    AUTH_HALTED = "AUTH_HALTED"
    UNTRUSTED = "UNTRUSTED"
    LIMB_GONE = "LIMB_GONE"
    TIMEOUT = "TIMEOUT"
    WRONG_PROTOCOL = "WRONG_PROTOCOL"
    POLICY_DENIED = "POLICY_DENIED"
    LEASE_NOT_HELD = "LEASE_NOT_HELD"
    LEASE_REVOKED = "LEASE_REVOKED"
    UNFENCED = "UNFENCED"
    SCREEN_CHANGED = "SCREEN_CHANGED"
    GEOMETRY_CHANGED = "GEOMETRY_CHANGED"
    OUT_OF_BOUNDS = "OUT_OF_BOUNDS"
    UNKNOWN_KEY = "UNKNOWN_KEY"
    NOT_EXPRESSIBLE = "NOT_EXPRESSIBLE"
    NOT_FOUND = "NOT_FOUND"
    AMBIGUOUS = "AMBIGUOUS"
    NOT_INTERACTABLE = "NOT_INTERACTABLE"
    SECRET_BLOCKED = "SECRET_BLOCKED"
    NOT_VERIFIED = "NOT_VERIFIED"
    COMMAND_FAILED = "COMMAND_FAILED"
    ASSERTION_FAILED = "ASSERTION_FAILED"
    OUTCOME_UNKNOWN = "OUTCOME_UNKNOWN"
    BACKEND_CAPABILITY_UNVERIFIED = "BACKEND_CAPABILITY_UNVERIFIED"
    JOURNAL_FAILED = "JOURNAL_FAILED"
    STOPPED = "STOPPED"
    INTERNAL = "INTERNAL"


HINTS: dict[Code, str] = {
    Code.BAD_REQUEST: "Correct the request and try again.",
    Code.UNREACHABLE: "Check the address and port. `fleet doctor` names the stage that fails.",
    Code.AUTH_FAILED: "Check the user and the password or key in the inventory.",
    Code.AUTH_HALTED: "Correct the password, then run `fleet auth reset`.",
    Code.UNTRUSTED: "Check the machine's identity and its `trust` setting.",
    Code.LIMB_GONE: "The connection ended. Reconnect, and look before acting.",
    Code.TIMEOUT: "Look at the machine, or allow more time with `timeout`.",
    Code.WRONG_PROTOCOL: "Check the host's protocol and port.",
    Code.POLICY_DENIED: "Add the capability to `allow` if it is meant to be permitted.",
    Code.LEASE_NOT_HELD: "Wait for the holder. `fleet control status` names it.",
    Code.LEASE_REVOKED: "Leave the machine to the person. `fleet control give` hands it back.",
    Code.UNFENCED: "Look at the screen first, with `screen`.",
    Code.SCREEN_CHANGED: "Look again, with `screen` or `wait`, before more input.",
    Code.GEOMETRY_CHANGED: "Look again: positions from the earlier picture no longer hold.",
    Code.OUT_OF_BOUNDS: "Use a position inside the screen.",
    Code.UNKNOWN_KEY: "Name keys as in ctrl+alt+Delete, Enter, F5 or a.",
    Code.NOT_EXPRESSIBLE: "Check the host's `layout`, or send the text with `paste: true`.",
    Code.NOT_FOUND: "Look at what is there, and check the spelling.",
    Code.AMBIGUOUS: "Pick one with `index` or `region`.",
    Code.NOT_INTERACTABLE: "Wait until the element is enabled and showing.",
    Code.SECRET_BLOCKED: "Only a playbook's `secret` reference may fill a password field.",
    Code.NOT_VERIFIED: "The action was sent but its effect was not seen. Look before repeating it.",
    Code.COMMAND_FAILED: "Read its stderr, or list the exit code under `ok`.",
    Code.ASSERTION_FAILED: "Check the values that the expression uses.",
    Code.OUTCOME_UNKNOWN: "It may or may not have happened. Check the machine before repeating it.",
    Code.BACKEND_CAPABILITY_UNVERIFIED: "Prove it on this host with `fleet doctor --ui HOST`.",
    Code.JOURNAL_FAILED: "Check that the state folder (FLEET_HOME) is writable and has space.",
    Code.STOPPED: "Go on with `fleet play --resume`.",
    Code.INTERNAL: "This is a fault in fleet. FLEET_DEBUG=1 prints the traceback to report.",
}


FINAL_CODES = (Code.AUTH_FAILED, Code.AUTH_HALTED, Code.UNTRUSTED, Code.BAD_REQUEST)
"""Trying again cannot mend these, and might lock an account."""


class FleetError(Exception):
    """Says what went wrong, and in `hint` what to do. `data` is added to the step's result."""

    def __init__(
        self,
        code: Code,
        message: str,
        hint: str | None = None,
        *,
        data: dict[str, Any] | None = None,
    ) -> None:
        self.code = code
        self.message = scrub(message)
        self.hint = scrub(hint) if hint else HINTS[code]
        self.data = data or {}
        super().__init__(self.message)

    def again(self, message: str | None = None) -> FleetError:
        """A new error with the same code, hint and data, and by default the same message."""
        return FleetError(self.code, message or self.message, self.hint, data=dict(self.data))


def failed_to_connect(data: Mapping[str, object]) -> bool:
    """Only an error from opening a connection has a `stage` in its data."""
    return "stage" in data


def bad_request(message: str, hint: str | None = None) -> FleetError:
    return FleetError(Code.BAD_REQUEST, message, hint)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known name, or "" if none is near."""
    by_fold = {each.casefold(): each for each in known}
    nearest = difflib.get_close_matches(name.casefold(), by_fold, n=1)
    return f" Did you mean {by_fold[nearest[0]]!r}?" if nearest else ""
