"""Where an action's paths on the controller lead."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from fleet.errors import Code, FleetError, bad_request

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*\ud800-\udfff]|^[.~ ]|[. ]$')
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Paths:
    workdir: Path
    """Where paths that are written to start."""
    base: Path | None = None
    """Where paths that are read start: the folder of the file that names them."""
    confined: bool = False
    """For agents: nothing outside `workdir`, links followed."""
    forbidden: frozenset[Path] = frozenset()
    """Resolved files and folders that stay out of reach even inside it."""

    def to_read(self, path: str | Path) -> Path:
        return self._checked(self.base or self.workdir, path)

    def to_write(self, path: str | Path) -> Path:
        return self._checked(self.workdir, path)

    def _checked(self, start: Path, path: str | Path) -> Path:
        try:
            if "\0" in str(path):
                raise ValueError("it holds a NUL character")
            located = start / Path(path).expanduser()
            real = located.resolve() if self.confined else located
        except (OSError, RuntimeError, ValueError) as error:
            raise bad_request(f"{str(path)!r} cannot be a path: {error}") from None
        if self.confined and (
            not real.is_relative_to(self.workdir.resolve())
            or any(real.is_relative_to(each) for each in self.forbidden)
        ):
            raise FleetError(
                Code.POLICY_DENIED,
                f"{str(path)!r} is outside what this caller may reach",
                "Use a path inside the working folder.",
            )
        return real


def safe_name(text: str) -> str:
    """One harmless path component. Different texts never give the same one."""
    cleaned = _UNSAFE.sub("_", text)
    if cleaned == text and 0 < len(text.encode()) <= 200 and not _RESERVED_ON_WINDOWS.match(text):
        return text
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:6]
    return f"{'_' if cleaned == text else ''}{cleaned[:50]}-{digest}"


def write_file(path: Path, content: bytes) -> None:
    from fleet.store.home import replace_whole

    try:
        replace_whole(path, content)
    except OSError as error:
        raise bad_request(f"{path}: cannot be written: {error.strerror}") from None
