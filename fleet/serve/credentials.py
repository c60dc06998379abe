"""Finding all that reaching some hosts signs in to, and with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fleet.inventory.host import Endpoint, Host, SecretRef


def endpoints(hosts: Iterable[Host]) -> Iterator[Endpoint]:
    """Side channels and tunnels included."""
    for host in hosts:
        for endpoint in (host.endpoint, host.ssh):
            while endpoint:
                yield endpoint
                endpoint = endpoint.via


def secret_references(hosts: Iterable[Host]) -> set[SecretRef]:
    return {
        reference
        for endpoint in endpoints(hosts)
        for reference in (endpoint.password, endpoint.passphrase)
        if reference
    }
