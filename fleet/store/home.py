"""The state folder, and writing small files in it so that a reader never sees half of one."""

from __future__ import annotations

import hashlib
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from fleet.errors import bad_request

_TRIES_ON_WINDOWS = 50

environment: ContextVar[Mapping[str, str]] = ContextVar("environment", default=os.environ)
"""The caller's environment variables. In `fleet serve` they are those of the client."""


def state_folder(given: str | os.PathLike[str] | None = None) -> Path:
    """The folder given, or `FLEET_HOME`, or the platform's default. It is created if missing."""
    if not (given := given or os.environ.get("FLEET_HOME")):
        import platformdirs

        given = platformdirs.user_state_dir("fleet", appauthor=False)
    folder = Path(given).expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise bad_request(
            f"{folder}: cannot be the state folder: {error.strerror}",
            "Point FLEET_HOME at a folder that you can write to.",
        ) from None
    return folder


def run_folder(home: Path, run: str) -> Path:
    """Where a run's failure screenshots are."""
    return home / "runs" / run


def name_for(key: str) -> str:
    """A safe file name for any text."""
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]


def create_whole(path: Path, content: bytes, modified: float | None = None) -> bool:
    """Make a file unless it exists. Of several processes that try, exactly one succeeds."""
    with _draft(path, content) as draft:
        if modified is not None:
            os.utime(draft, (modified, modified))
        try:
            os.link(draft, path)
        except FileExistsError:
            return False
    return True


def replace_whole(path: Path, content: bytes) -> None:
    with _draft(path, content) as draft:
        # Windows refuses to replace a file while another process is reading it.
        for _ in range(_TRIES_ON_WINDOWS if os.name == "nt" else 0):
            with suppress(PermissionError):
                draft.replace(path)
                return
            time.sleep(0.02)
        draft.replace(path)


@contextmanager
def _draft(path: Path, content: bytes) -> Iterator[Path]:
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        try:
            draft.write_bytes(content)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
        yield draft
    finally:
        with suppress(OSError):  # On Windows, somebody may be reading it under its new name.
            draft.unlink()
