"""Finding the SSH user's desktop session, and reaching its accessibility bus."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

import anyio

from fleet.errors import Code, FleetError
from fleet.transport.base import Shell, on_failure
from fleet.ui.atspi.bus import PATIENCE, Bus, Call

_GET_ADDRESS = Call("org.a11y.Bus", "/org/a11y/bus", "org.a11y.Bus", "GetAddress")
_SCRIPT_SECONDS = 20.0

# Only these variables leave the machine, and only from the user's own session programs.
_VARIABLE = r"""
variable() { tr '\0' '\n' <"/proc/$1/environ" | sed -n "s/^$2=//p" | head -n 1; } 2>/dev/null
"""
_SESSIONS = r"""
programs='at-spi-bus-laun|gnome-shell|plasmashell|xfce4-session|mate-session|cinnamon'
programs="$programs|lxsession|lxqt-session|openbox|fluxbox|icewm|i3|sway|metacity"
for found in $(grep -lsxE "$programs" /proc/[0-9]*/comm); do
    [ -O "$found" ] || continue
    pid=${found#/proc/}; pid=${pid%/comm}
    printf 'session\t%s\t%s\t%s\n' $pid "$(variable $pid DISPLAY)" \
        "$(variable $pid DBUS_SESSION_BUS_ADDRESS)"
done
printf 'login\tself\t\t%s\n' "$DBUS_SESSION_BUS_ADDRESS"
[ -S "/run/user/$(id -u)/bus" ] &&
    printf 'login\tself\t\tunix:path=/run/user/%s/bus\n' "$(id -u)"
"""
_PROCESSES = r"""
for pid in $pids; do
    printf 'process\t%s\t%s\t%s\t%s\n' $pid "$(variable $pid DISPLAY)" \
        "$(readlink /proc/$pid/exe)" "$(cat /proc/$pid/comm)"
done
"""


@dataclass(frozen=True, slots=True)
class Session:
    pid: str = field(compare=False)
    """The process id of one of the session's programs."""
    display: str
    address: str
    """The address of its session bus."""


@dataclass(frozen=True, slots=True)
class Process:
    names: tuple[str, ...] = ()
    display: str = ""


def display_number(display: str) -> str:
    """`:1`, `1`, `:1.0` and `unix:1` are one display."""
    return display.rpartition(":")[2].partition(".")[0]


async def connect(shell: Shell, display: str | None) -> tuple[Bus, Session]:
    failure = ""
    for session in choose(await _rows(shell, _SESSIONS), display):
        try:
            session_bus = await _open(shell, session.address)
            try:
                address = await session_bus.call(_GET_ADDRESS)
            finally:
                session_bus.close()
            if isinstance(address, str):
                return await _open(shell, address), session
            failure = "the session has no accessibility service"
        except FleetError as error:
            if shell.closed:
                raise
            failure = error.message
    raise FleetError(
        Code.NOT_FOUND,
        f"the desktop's accessibility bus cannot be reached: {failure}",
        "It needs at-spi2-core, and either socket forwarding in sshd or systemd-stdio-bridge.",
    )


def choose(rows: Iterable[list[str]], display: str | None) -> list[Session]:
    """Return the sessions to try. They all belong to one display."""
    found = [(row[0], Session(*row[1:])) for row in rows if len(row) == 4]
    logins = list(dict.fromkeys(e for kind, e in found if kind == "login" and e.address))
    # A desktop whose programs name no bus uses the login's, as it does under systemd.
    sessions = list(
        dict.fromkeys(
            replace(each, address=bus.address)
            for kind, each in found
            for bus in ([each] if each.address else logins)
            if kind == "session"
        )
    )
    displays = sorted({f":{display_number(each.display)}" for each in sessions if each.display})
    if display is not None:
        sessions = [e for e in sessions if display_number(e.display) == display_number(display)]
    elif len(displays) > 1:
        raise FleetError(
            Code.AMBIGUOUS,
            f"the SSH user has desktops on the displays {', '.join(displays)}",
            "Say which with the host's `display` setting.",
        )
    elif not sessions:
        sessions = logins
    if not sessions:
        where = f" on display {display}" if display else ""
        raise FleetError(
            Code.NOT_FOUND,
            f"the SSH user has no desktop session{where}",
            "Sign in over SSH as the user who is logged on. For Windows, set `shell: powershell`.",
        )
    return sorted(sessions, key=lambda each: not each.display)


async def processes(shell: Shell, pids: Collection[int]) -> dict[int, Process]:
    found = {}
    for row in await _rows(shell, f"pids='{' '.join(map(str, pids))}'{_PROCESSES}"):
        if len(row) == 5 and row[0] == "process" and row[1].isdecimal():
            executable = row[3].removesuffix(" (deleted)").rpartition("/")[2]
            # The kernel keeps only 15 characters of the name that a program was started by.
            cut_short = len(row[4]) == 15 and executable.startswith(row[4])
            names = (executable,) if cut_short else (row[4], executable)
            found[int(row[1])] = Process(tuple(filter(None, names)), row[2])
    return found


async def _rows(shell: Shell, script: str) -> list[list[str]]:
    # The script goes through stdin, because the login shell may have another syntax.
    stdin = (_VARIABLE + script).encode()
    done = await shell.run("sh", stdin=stdin, timeout=_SCRIPT_SECONDS, sending=lambda: None)
    if done.ended != "exited":
        code = Code.LIMB_GONE if done.ended == "lost" else Code.TIMEOUT
        raise FleetError(code, "the search for the desktop's programs did not finish")
    return [line.split("\t") for line in done.stdout.splitlines()]


async def _open(shell: Shell, address: str) -> Bus:
    transport, _, rest = address.partition(";")[0].partition(":")
    keys = dict(each.partition("=")[::2] for each in rest.split(","))
    stream = None
    if transport == "unix" and "path" in keys:
        try:
            stream = await shell.open_unix(unquote(keys["path"]))
        except FleetError as error:
            if error.code is not Code.UNREACHABLE:
                raise
    # sshd may forbid forwarding, and cannot forward an abstract socket.
    bridge = f"systemd-stdio-bridge --bus-path={shlex.quote(address)}"
    bus = Bus(stream or await shell.open_stream(bridge))
    with on_failure(bus.close):
        with anyio.move_on_after(2 * PATIENCE):
            await bus.sign_in()
            return bus
        raise FleetError(Code.TIMEOUT, "the bus does not answer")
