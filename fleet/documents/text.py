"""Text files, however they were saved, and places in them."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fleet.errors import FleetError, bad_request
from fleet.redact import MASK

MAX_BYTES = 16 * 1024 * 1024

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_URL_PASSWORD = re.compile(r"(://[^\s:/]{0,256}:).{1,1024}@")
_SAVE_AS_UTF8 = "Save it as plain text in UTF-8."
_ASSUMED = (
    "is not Unicode, so it was read as Windows-1252. If that is wrong, save it as UTF-8,"
    " or give its `encoding` in an inventory's `sources` or a playbook's `items`."
)


@dataclass(frozen=True, slots=True)
class Place:
    """Where something was written."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


def error_at(place: Place | None, message: str, hint: str | None = None) -> FleetError:
    text = f"{place}: {message}" if place else message
    return bad_request(_URL_PASSWORD.sub(rf"\1{MASK}@", text), hint)


def with_full_stop(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


Warn = Callable[[Place, str], None]


def log_warning(place: Place, message: str) -> None:
    import logging  # It is slow to import, and `fleet hosts` needs it nowhere else.

    logging.getLogger("fleet.documents").warning("warning: %s: %s", place, message)


def read_text(
    path: str | Path,
    *,
    name: str | None = None,
    encoding: str | None = None,
    warn: Warn = log_warning,
) -> str:
    """The file's text, with every line ending as a line feed. Errors call the file `name`.

    Without `encoding`, a file that is not Unicode is read as Windows-1252, and `warn` is told.
    """
    place = Place(name or str(path))
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise error_at(place, "no such file.", "Check the path.") from None
    except OSError as error:
        raise error_at(place, f"cannot be read: {error.strerror}.") from None
    except ValueError:
        raise bad_request(f"{str(path)!r} is not a valid path.") from None
    return decode_text(data, place.file, encoding, warn)


def decode_text(
    data: bytes, name: str, encoding: str | None = None, warn: Warn = log_warning
) -> str:
    """As `read_text`, for bytes from elsewhere."""
    if len(data) > MAX_BYTES:
        raise error_at(Place(name), "is larger than the limit of 16 MB.", "Split it.")
    if data.startswith(_WORKBOOKS):
        raise error_at(Place(name), "is a workbook or an archive, not text.", "Save it as CSV.")
    assumed, encoding = not encoding, encoding or _detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"is not valid {encoding.upper()} text."
        raise error_at(Place(name, line), message, _SAVE_AS_UTF8) from None
    except (LookupError, ValueError):
        hint = "Give a name such as utf-8, windows-1251 or shift_jis."
        raise error_at(Place(name), f"the encoding {encoding!r} is unknown.", hint) from None
    if "\0" in text:
        place = Place(name, text.count("\n", 0, text.index("\0")) + 1)
        raise error_at(place, "has a NUL character, so it is not a text file.", _SAVE_AS_UTF8)
    if assumed and encoding == "cp1252":
        warn(Place(name), _ASSUMED)
    # `copy a+b` leaves a Ctrl-Z at the end, and each part's byte order mark in the middle.
    text = text.removesuffix("\x1a").lstrip("\ufeff")
    return re.sub("\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n")


def _detect_encoding(data: bytes) -> str:
    # chardet needs about 0.1 s to start, and valid Unicode leaves it nothing to decide.
    unicode = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode(unicode):
            return unicode
    import chardet

    found = chardet.detect(
        data.removesuffix(b"\x1a"),  # chardet would take a final Ctrl-Z for binary data.
        max_bytes=MAX_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    return found["encoding"] or "utf-8"
