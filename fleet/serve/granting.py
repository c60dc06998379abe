"""Working out the agents' policy from what the operator wrote."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fleet.errors import bad_request, did_you_mean
from fleet.inventory.host import Capability
from fleet.inventory.inventory import Inventory
from fleet.serve.mcp.policy import DEFAULT_ALLOW, AgentPolicy


def grant(
    inventory: Inventory,
    sources: Sequence[str],
    allow: Sequence[str],
    limit: str | None,
    workdir: Path | None,
    token_files: Iterable[str] = (),
) -> AgentPolicy:
    """Raises for a mistake in any of them, before an agent is served."""
    if limit is not None:
        inventory.select(limit)
    folder = (workdir or Path.cwd()).expanduser().absolute()
    if not folder.is_dir():
        raise bad_request(f"--workdir {folder}: there is no such folder.")
    private = [*map(Path, token_files), *_inventory_files(sources)]
    return AgentPolicy(
        allow=_capabilities(allow) if allow else DEFAULT_ALLOW,
        limit=limit,
        workdir=folder,
        forbidden=frozenset(each.absolute() for each in private),
    )


def _capabilities(written: Sequence[str]) -> frozenset[Capability]:
    names = [name for each in written for name in each.replace(",", " ").split()]
    known = [each.value for each in Capability]
    for name in names:
        if name not in (*known, "all"):
            raise bad_request(
                f"--allow: there is no capability {name!r}.{did_you_mean(name, known)}",
                f"Name some of {', '.join(known)}; or all.",
            )
    return frozenset(Capability if "all" in names else map(Capability, names))


def _inventory_files(sources: Sequence[str]) -> Iterator[Path]:
    """They may hold passwords, and they say what agents may do."""
    usual = [os.environ.get("FLEET_INVENTORY") or "inventory.yaml", "inventory.yml"]
    for source in sources or usual:
        if "://" not in source:
            yield Path(os.path.expanduser(source))  # noqa: PTH111 (Path's may raise.)
