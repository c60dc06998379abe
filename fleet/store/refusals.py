"""How often a password has been refused in a row, remembered by a salted, slow hash."""

from __future__ import annotations

import hashlib
import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

from fleet.redact import Secret
from fleet.store.home import name_for, replace_whole


class Refusals:
    """Hashing takes tens of milliseconds: call `count` and `record` in a worker thread."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "refusals"

    def any_for(self, account: str) -> bool:
        return self._path(account).exists()

    def count(self, account: str, password: Secret) -> int:
        if not self.any_for(account):
            return 0
        stored = self._read(account)
        return int(stored["counts"].get(_hash(password, stored["salt"]), 0))

    def record(self, account: str, password: Secret, count: int) -> None:
        stored = self._read(account)
        stored["counts"][_hash(password, stored["salt"])] = count
        stored["counts"] = {key: each for key, each in stored["counts"].items() if each}
        if stored["counts"]:
            replace_whole(self._path(account), json.dumps(stored).encode())
        else:
            self.reset(account)

    def reset(self, account: str) -> bool:
        """Forget an account's refusals, and say whether it had any."""
        had_any = self.any_for(account)
        self._path(account).unlink(missing_ok=True)
        return had_any

    def _read(self, account: str) -> dict[str, Any]:
        try:
            stored = json.loads(self._path(account).read_bytes())
            return {"format": 1, "salt": str(stored["salt"]), "counts": dict(stored["counts"])}
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {"format": 1, "salt": os.urandom(16).hex(), "counts": {}}

    def _path(self, account: str) -> Path:
        return self._folder / f"{name_for(account)}.json"


@lru_cache(maxsize=256)
def _hash(password: Secret, salt: str) -> str:
    text = password.reveal().encode(errors="surrogatepass")
    return hashlib.scrypt(text, salt=salt.encode(), n=2**15, r=8, p=1, maxmem=2**26).hex()
