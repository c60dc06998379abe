"""Working out an agent's terms from what the operator wrote."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fleet.errors import bad_request, did_you_mean
from fleet.inventory.host import Capability, Endpoint
from fleet.inventory.inventory import Inventory
from fleet.serve.agents import AgentTerms
from fleet.store.home import state_folder

USUALLY_ALLOWED = "look,logon,input,ui,clipboard.write"


def grant(
    inventory: Inventory,
    sources: Sequence[str],
    allow: Sequence[str],
    limit: str | None,
    workdir: Path | None,
    token_files: Iterable[str] = (),
) -> AgentTerms:
    """Raises for a mistake in any of them, before an agent is served."""
    if limit is not None:
        inventory.select(limit)
    folder = (workdir or Path.cwd()).expanduser().absolute()
    if not folder.is_dir():
        raise bad_request(f"--workdir {folder}: there is no such folder.")
    private = [state_folder(), *map(Path, token_files), *_inventory_files(sources)]
    for host in inventory.hosts.values():
        private += [*_credential_files(host.endpoint), *_credential_files(host.ssh)]
    forbidden = frozenset(each.resolve() for each in set(private))
    return AgentTerms(_capabilities(allow or [USUALLY_ALLOWED]), limit, folder, forbidden)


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
            path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's may raise.)
            yield from (path, path.parent / "group_vars", path.parent / "host_vars")


def _credential_files(endpoint: Endpoint | None) -> Iterator[Path]:
    while endpoint:
        for reference in (endpoint.password, endpoint.passphrase):
            if reference and reference.source == "file":
                yield Path(reference.value)
        yield from filter(None, (endpoint.key, endpoint.trust.ca))
        endpoint = endpoint.via
