"""Which of the controller's files an agent may reach."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from fleet.actions.paths import Paths
from fleet.errors import Code, FleetError
from fleet.inventory.host import SecretRef
from fleet.inventory.inventory import Inventory
from fleet.inventory.references import path_from
from fleet.inventory.secrets import references_of

_ALWAYS_FORBIDDEN = ("~/.ssh", "/proc", "/dev")
_VARS_FOLDERS = ("group_vars", "host_vars")


@dataclass(frozen=True, slots=True)
class AgentPaths(Paths):
    def to_read(self, path: str | Path) -> Path:
        return self._unless_private(path, Paths.to_read(self, path))

    def to_write(self, path: str | Path) -> Path:
        return self._unless_private(path, Paths.to_write(self, path))

    def _unless_private(self, path: str | Path, real: Path) -> Path:
        # Hidden files often hold settings. For example, .mcp.json may hold our passwords.
        hidden = any(part.startswith(".") for part in real.relative_to(self.workdir).parts)
        # macOS ignores the case of a name, and resolving a path does not correct it.
        folded = Path(str(real).casefold())
        if hidden or any(folded.is_relative_to(str(each).casefold()) for each in self.forbidden):
            message = f"{str(path)!r} is hidden or private"
            raise FleetError(Code.POLICY_DENIED, message, "Use another file in the working folder.")
        return real


def agent_paths(workdir: Path, private: Collection[Path], inventory: Inventory) -> Paths:
    """Confine an agent to the working folder, without `private` and the credentials' files."""
    workdir, hosts = workdir.resolve(), inventory.hosts.values()
    kept = {*private, *map(Path, _ALWAYS_FORBIDDEN)}
    for endpoint in (each for host in hosts for each in host.endpoints()):
        kept.update(filter(None, (endpoint.key, endpoint.trust.ca)))
    for reference in references_of(hosts):
        kept.update(_files_behind(reference))
    forbidden = frozenset(_located(workdir, each) for each in kept)
    return AgentPaths(workdir, confined=True, forbidden=forbidden)


def files_of(source: str) -> Iterator[Path]:
    """Every path that an inventory source may be read from, symbolic links included."""
    path = path_from(Path.cwd(), source)
    for each in (path, *(path.parent / name for name in _VARS_FOLDERS)):
        yield each
        yield from filter(Path.is_symlink, each.rglob("*") if each.is_dir() else ())


def _files_behind(reference: SecretRef) -> Iterator[Path]:
    if reference.source == "file":
        yield Path(reference.value)
    elif reference.source == "command":
        # Hide the command's script, and any file among its arguments.
        for word in re.findall(r"""[^\s"'<>|;=\0]{1,255}""", reference.value):
            file = _located(reference.folder or Path(), word)
            if os.path.isfile(file):  # noqa: PTH113 (Path's may raise.)
                yield file


def _located(start: Path, path: str | Path) -> Path:
    return Path(os.path.realpath(path_from(start, str(path))))
