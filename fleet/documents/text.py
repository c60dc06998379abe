"""Text files, however they were saved, and places in them."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass
from pathlib import Path

from fleet.errors import FleetError, bad_request
from fleet.redact import MASK

MAX_BYTES = 16 * 1024 * 1024

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_URL_PASSWORD = re.compile(r"(://[^\s:/]{0,256}:).{1,1024}@")
_SAVE_AS_UTF8 = "Save it as plain text in UTF-8."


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


def read_text(path: str | Path, *, name: str | None = None) -> str:
    """The file's text, with every line ending as a line feed. Errors call it `name`."""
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
    return decode_text(data, place.file)


def decode_text(data: bytes, name: str) -> str:
    """As `read_text`, for bytes from elsewhere."""
    if len(data) > MAX_BYTES:
        raise error_at(Place(name), "is larger than the limit of 16 MB.", "Split it.")
    if data.startswith(_WORKBOOKS):
        raise error_at(Place(name), "is a workbook or an archive, not text.", "Save it as CSV.")
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        message = f"is not valid {encoding.upper()} text."
        raise error_at(Place(name, line), message, _SAVE_AS_UTF8) from None
    if "\0" in text:
        place = Place(name, text.count("\n", 0, text.index("\0")) + 1)
        raise error_at(place, "has a NUL character, so it is not a text file.", _SAVE_AS_UTF8)
    # `copy a+b` leaves a Ctrl-Z at the end, and each part's byte order mark in the middle.
    text = text.removesuffix("\x1a").lstrip("\ufeff")
    return re.sub("\r\r?\n|\r", "\n", text).replace("\n\ufeff", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:4096]
    if start.count(0) * 10 > len(start):
        return "utf-16-le" if start[1::2].count(0) >= start[::2].count(0) else "utf-16-be"
    # One well-formed sequence means UTF-8: reading a damaged file as 1252 would garble the rest.
    return "utf-8" if data.isascii() or not data.decode("utf-8", "ignore").isascii() else "cp1252"
