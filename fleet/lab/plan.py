"""Which desktops a lab is to have, from what was asked for and what is installed."""

from __future__ import annotations

import sys
from dataclasses import dataclass

from fleet.errors import bad_request
from fleet.lab.desktop import SERVERS, X_SERVER, Kind
from fleet.lab.form import tk_python
from fleet.lab.processes import find_program
from fleet.wording import counted

DEFAULT_VNC, DEFAULT_RDP = 4, 1


@dataclass(frozen=True, slots=True)
class Plan:
    vnc: int = 0
    rdp: int = 0
    simulated: int = 0
    sshd: bool = False
    lacking: str = ""
    """The missing Debian packages that make this lab smaller than the default one."""
    link: bool = False
    """Whether the hosts are behind a simulated link."""

    def __str__(self) -> str:
        counts = {"real VNC": self.vnc, "real RDP": self.rdp, "simulated": self.simulated}
        parts = [counted(n, f"{kind} desktop", commas=False) for kind, n in counts.items() if n]
        *first, last = [*parts, "an SSH server"] if self.sshd else parts
        told = f"{', '.join(first)} and {last}" if first else last
        told += ", behind a simulated link" * self.link
        return f"{told} (not installed: {self.lacking})" if self.lacking else told


def choose(vnc: int | None = None, rdp: int | None = None, simulated: int | None = None) -> Plan:
    """Plan the numbers given. With none, plan the default lab, as far as it is installed."""
    sshd = find_program("sshd") is not None
    if vnc is None and rdp is None and simulated is None:
        if lacking := _missing_packages(rdp=False):
            return Plan(simulated=DEFAULT_VNC + DEFAULT_RDP, lacking=lacking)
        lacking = _missing_packages(rdp=True)
        return Plan(DEFAULT_VNC, 0 if lacking else DEFAULT_RDP, sshd=sshd, lacking=lacking)
    if not (vnc or rdp):
        if not simulated:
            raise bad_request("a lab needs at least one desktop", "Try --simulated 5.")
        return Plan(simulated=simulated)
    if lacking := _missing_packages(rdp=bool(rdp)):
        raise bad_request(
            f"real desktops need what is not installed: {lacking}",
            "Install these Debian packages, or use --simulated N.",
        )
    return Plan(vnc or 0, rdp or 0, simulated or 0, sshd)


def rdp_kind() -> Kind:
    """Prefer xrdp, because FreeRDP's server has no clipboard."""
    return "xrdp" if find_program(SERVERS["xrdp"]) else "freerdp"


def _missing_packages(rdp: bool) -> str:
    if sys.platform != "linux":
        return "the Linux servers tigervnc-standalone-server and xrdp"
    found = {"tigervnc-standalone-server": find_program(X_SERVER), "python3-tk": tk_python()}
    if rdp:
        found["xrdp"] = find_program(SERVERS[rdp_kind()])
    return ", ".join(package for package, path in found.items() if path is None)
