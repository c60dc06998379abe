"""The server's own files, which only its user can read."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

from fleet.errors import bad_request


def private_folder(home: Path) -> Path:
    """On Windows the modes mean little, and the user's profile is what keeps others out."""
    folder = home / "serve"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise bad_request(
            f"{folder}: cannot be the server's folder: {error.strerror}",
            "Each user who runs a server needs a FLEET_HOME of their own.",
        ) from None
    return folder


def write_private(path: Path, text: str) -> None:
    """Replace a file at once, with one that was never readable by others."""
    draft = path.with_name(f".{secrets.token_hex(8)}.draft")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        draft.replace(path)
    except OSError as error:
        raise bad_request(f"{path}: cannot be written: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
