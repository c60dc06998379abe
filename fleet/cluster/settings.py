"""How to reach a cluster, and how long to wait for its workers."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from fleet.errors import bad_request
from fleet.redact import Secret

DEFAULT_SITE = "default"
"""Serves the hosts that have no `site`."""

_SHORTEST_WORKER_TIMEOUT = 3.0
_LONGEST_WAIT = 86_400.0


@dataclass(frozen=True, slots=True)
class Settings:
    address: str
    namespace: str = "default"
    tls: bool = False
    """Implied by any other TLS setting, and by an API key."""
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    server_name: str | None = None
    api_key: Secret | None = None
    site_wait: float = 60.0
    """Seconds for which a site may have no worker."""
    worker_timeout: float = 30.0
    """Seconds of silence after which a worker is lost."""

    def __post_init__(self) -> None:
        if not self.address or any(each in self.address for each in "/@ "):
            raise bad_request("--cluster takes HOST:PORT.", "For example, localhost:7233.")
        if bool(self.cert) != bool(self.key):
            raise bad_request("--tls-cert and --tls-key go together.")
        if not 1 <= self.site_wait <= _LONGEST_WAIT:
            raise bad_request("--site-wait must be from 1 s to a day.")
        if not _SHORTEST_WORKER_TIMEOUT <= self.worker_timeout <= _LONGEST_WAIT:
            shortest = f"{_SHORTEST_WORKER_TIMEOUT:g} s"
            raise bad_request(f"--worker-timeout must be from {shortest} to a day.")

    @property
    def encrypted(self) -> bool:
        return bool(self.tls or self.ca or self.cert or self.server_name or self.api_key)
