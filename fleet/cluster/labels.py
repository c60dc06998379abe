"""Labels name passwords to the lock service. Nobody can test a guess against them."""

from __future__ import annotations

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from fleet.cluster.messages import Credential
from fleet.errors import bad_request
from fleet.inventory.host import Host, SecretRef
from fleet.limb.gate import account_of
from fleet.redact import Secret
from fleet.store.home import create_whole

_SHORTEST_KEY = 32


def gate_key(home: Path, given: Secret | None) -> Secret:
    """Return the key that the workers share, or else the state folder's own key. This blocks."""
    if given:
        if len(given.reveal()) < _SHORTEST_KEY:
            message = f"FLEET_CLUSTER_GATE_KEY has fewer than {_SHORTEST_KEY} characters."
            raise bad_request(message, "Make one with `openssl rand -hex 32`.")
        return given
    path = home / "gate" / "key"
    try:
        # The state folder itself may have been made by hand, and be open to others.
        path.parent.mkdir(mode=0o700, exist_ok=True)
        create_whole(path, secrets.token_hex(_SHORTEST_KEY).encode())
        key = path.read_text("ascii", errors="replace")
    except OSError as error:
        message = f"{path}: the gate's key cannot be kept there: {error.strerror}."
        raise bad_request(message, "Check the state folder (FLEET_HOME).") from None
    if len(key) < _SHORTEST_KEY:
        raise bad_request(f"{path}: it is damaged.", "Delete it, and a new one is made.")
    return Secret(key)


class Labels:
    def __init__(self, key: Secret, site: str, hosts: Iterable[Host]) -> None:
        self._key = key
        self._site = site
        self._sources: defaultdict[str, set[SecretRef]] = defaultdict(set)
        for endpoint in (each for host in hosts for each in host.endpoints()):
            if endpoint.password:
                self._sources[account_of(endpoint)].add(endpoint.password)

    def credential(self, account: str, password: Secret) -> Credential:
        """Hashing takes tens of milliseconds: call it in a worker thread."""
        label = _label(self._key, account, password)
        sole = len(self._sources.get(account, ())) == 1
        key, across = _label(self._key, "", None), _label(self._key, "\0", password)
        return Credential(account, key, label, self._site, sole, across)


@lru_cache(maxsize=4096)
def _label(key: Secret, account: str, password: Secret | None) -> str:
    # The hash is slow, so that guessing is hard even with a stolen key.
    text = password.reveal().encode(errors="surrogatepass") if password else b""
    salt = f"{key.reveal()} {account}".encode(errors="surrogatepass")
    return hashlib.scrypt(text, salt=salt, n=2**15, r=8, p=1, maxmem=2**26, dklen=8).hex()
