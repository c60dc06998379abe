"""How to reach a cluster, and how long to wait for its workers."""

from __future__ import annotations

import importlib.util
from dataclasses import dataclass
from pathlib import Path

from fleet.errors import bad_request
from fleet.redact import Secret

DEFAULT_SITE = "default"
"""The site of the hosts that have no `site`."""

_LONGEST_WAIT = 86_400.0


@dataclass(frozen=True, slots=True)
class ClusterSettings:
    """The Temporal server at `address` (HOST:PORT), and how to reach it."""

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
            raise bad_request("`address=` takes HOST:PORT.", "For example, localhost:7233.")
        if bool(self.cert) != bool(self.key):
            raise bad_request("`cert=` and `key=` go together.")
        for wait, shortest in (("site_wait", 1), ("worker_timeout", 3)):
            if not shortest <= getattr(self, wait) <= _LONGEST_WAIT:
                raise bad_request(f"`{wait}=` must be from {shortest} s to a day.")


def require_temporal(what: str) -> None:
    if importlib.util.find_spec("temporalio") is None:
        raise bad_request(
            f"{what} needs the extra `cluster`, which is not installed.",
            "Install it: pip install 'fleet-orchestrator[cluster]'",
        )
