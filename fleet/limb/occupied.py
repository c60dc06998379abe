"""Asks a machine who is using it, before a logon that would take their session (`if_occupied`).

A session that nobody is connected to does not count. If the machine cannot be asked, or its answer
cannot be read, there is no logon either.
"""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import anyio

from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.host import Endpoint
from fleet.limb.channels import Channel
from fleet.redact import printable
from fleet.transport.base import Shell
from fleet.transport.windows import is_windows

_SECONDS = 30.0
# qwinsta's words are translated, but its columns are not: session, user, number, state. A session
# that nobody is connected to has no name.
_WINDOWS_SESSION = re.compile(r"^.(\S*) +(.*?) *(?<= )(\d+)  [^\s\d]", re.MULTILINE)
# These lines mean the same to cmd, PowerShell and sh.
_SESSIONS = "qwinsta.exe"
_EDITION = r'reg.exe query "HKLM\SOFTWARE\Microsoft\Windows NT\CurrentVersion" /v EditionID'
# xrdp does not list its sessions for `who`. It holds a connection to a session's X server, through
# a Unix socket to Xorg and through TCP to Xvnc, for as long as someone is connected.
_ON_LINUX = r"""
set -e
processes=$(ps -ww -eo user:64= -o args=); logons=$(who); test -r /proc/net/unix
echo "$processes" | sed -nE 's/^([^ ]+) +([^ ]*\/)?X(org|vnc|tigervnc) :([0-9]+).*/x \4 \3 \1/p'
sed -nE 's/.* 03 +[0-9]+ .*xrdp_display_([0-9]+)$/xrdp \1/p' /proc/net/unix
cat /proc/net/tcp* | sed -nE 's/^ *[0-9]+: [0-9A-F]+:([0-9A-F]+) [^ ]+ 01 .*/port \1/p' | sort -u
echo "$logons" | sed -nE 's/^([^ ]+) +(seat[0-9]+|:[0-9]|tty[0-9]+) .*/console \1/p'
echo "$processes" | sed -nE 's/^root +([^ ]*\/)?xrdp-sesman( .*)?$/sesman/p'
echo end
"""


@dataclass(frozen=True, slots=True)
class Occupant:
    user: str | None
    """None if the machine does not show whose session it is."""
    at_console: bool

    def shares_account_with(self, endpoint: Endpoint) -> bool:
        if not (self.user and endpoint.user):
            return True
        # Windows shows only the first 20 characters of a name.
        ours, theirs = (
            name.lower().rpartition("\\")[2].partition("@")[0][:20]
            for name in (endpoint.user, self.user)
        )
        return ours == theirs


async def give_way(
    desktop: Channel[Any], open_shell: Callable[[], Awaitable[Shell]] | None
) -> None:
    """Raise `LEASE_REVOKED` if a logon would displace someone."""
    if open_shell is None:
        hint = "Give the host an `ssh` or a `winrm` setting."
        raise bad_request("`if_occupied: yield` needs a side channel to ask who is logged on", hint)
    try:
        # The machine may take a moment to notice that our own earlier connection has ended.
        for pause in (0, 1, 2) if desktop.opened else (0,):
            await anyio.sleep(pause)
            occupant = await _who_would_be_displaced(await open_shell(), desktop)
            if occupant is None or desktop.link:
                return
    except FleetError as error:
        message = f"cannot ask who is logged on, so fleet did not log on: {error.message}"
        raise error.again(message) from None
    assert occupant
    where = "at the console" if occupant.at_console else "from another computer"
    raise FleetError(
        Code.LEASE_REVOKED,
        f"{printable(occupant.user or 'someone')} is logged on {where}, so fleet did not log on",
        "Try again when they have logged off or disconnected, or set `if_occupied: displace`.",
    )


async def _who_would_be_displaced(shell: Shell, channel: Channel[Any]) -> Occupant | None:
    """It also notes on the channel whether the logon will make a new session."""
    desktop = channel.endpoint
    if not is_windows(shell):
        occupants = _on_linux(listing := await _ask(shell, "sh", _ON_LINUX))
        if "sesman" in listing.splitlines():
            channel.new_session = _has_none(re.findall(r"(?m)^x \d+ \w+ (.+)$", listing), desktop)
        # xrdp gives each user a session. Other servers show the one that is at the console.
        displaced = (o for o in occupants if o.at_console or o.shares_account_with(desktop))
        return next(displaced, None)
    occupants = _on_windows(listing := await _ask(shell, _SESSIONS))
    owners = [user for _, user, _ in _WINDOWS_SESSION.findall(listing) if user]
    channel.new_session = _has_none(owners, desktop)
    if same := [each for each in occupants if each.shares_account_with(desktop)]:
        return same[0]
    # Only a server, which includes the multi-session editions, has room for a second user.
    return occupants[0] if occupants and "Server" not in await _ask(shell, _EDITION) else None


def _has_none(owners: list[str], desktop: Endpoint) -> bool | None:
    """Whether our account has no session, connected or not."""
    ours = any(Occupant(user, False).shares_account_with(desktop) for user in owners)
    return not ours if desktop.user else None


def _on_windows(listing: str) -> list[Occupant]:
    sessions = _WINDOWS_SESSION.findall(listing)
    # Session 0 always exists. An account that cannot see it cannot see other users' either.
    if not any(number == "0" for _, _, number in sessions):
        raise _unreadable("qwinsta does not list every session for this account")
    return [
        Occupant(user, name.lower() == "console") for name, user, _ in sessions if name and user
    ]


def _on_linux(listing: str) -> list[Occupant]:
    def rows(kind: str) -> list[list[str]]:
        return [row.split(" ", 2) for row in re.findall(f"(?m)^{kind} (.+)$", listing)]

    if not listing.endswith("end\n"):
        raise _unreadable("its answer is not whole")
    ports = {int(port, 16) for [port] in rows("port")}
    owners = {display: user for display, _, user in rows("x")}
    connected = [display for [display] in rows("xrdp")]
    connected += [x for x, kind, _ in rows("x") if kind != "org" and 5900 + int(x) in ports]
    return [Occupant(user, True) for user, *_ in rows("console")] + [
        Occupant(owners.get(display), False) for display in connected
    ]


async def _ask(shell: Shell, command: str, script: str = "") -> str:
    done = await shell.run(command, stdin=script.encode(), timeout=_SECONDS, sending=lambda: None)
    if done.ended != "exited" or done.exit_code != 0 or done.truncated:
        said = printable(done.stderr).strip().partition("\n")[0][:200]
        raise _unreadable(f"`{command.split()[0]}` failed" + (said and f": {said}"))
    return done.stdout


def _unreadable(reason: str) -> FleetError:
    hint = "The side channel's account must be able to list sessions, as an administrator can."
    return FleetError(Code.COMMAND_FAILED, reason, hint)
