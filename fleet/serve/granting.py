"""Working out the agents' policy from what the operator wrote."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from fleet.errors import bad_request, did_you_mean
from fleet.inventory.host import Capability
from fleet.inventory.inventory import Inventory
from fleet.serve.mcp.policy import AgentPolicy
from fleet.serve.mcp.workdir import files_of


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
    private = {Path(each).absolute() for each in token_files}
    # They may hold passwords and they say what agents may do, whichever of them is in use.
    for source in (*sources, os.environ.get("FLEET_INVENTORY"), "inventory.yaml", "inventory.yml"):
        if source and "://" not in source:
            private.update(files_of(source))
    if workdir is None and folder == folder.parent:
        private.add(folder)  # Some clients start their servers in `/`, which nobody meant to offer.
    policy = AgentPolicy(limit=limit, workdir=folder, forbidden=frozenset(private))
    return policy.model_copy(update={"allow": _capabilities(allow)}) if allow else policy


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
