"""A program that prints Ansible's JSON, for pools that change."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

from fleet.documents.text import MAX_BYTES, Place, decode_text, error_at
from fleet.documents.values import Map
from fleet.inventory.draft import SourceFile
from fleet.inventory.formats.ansible import AnsibleReader, listed_hosts, parse_json
from fleet.redact import printable

TIMEOUT = 120.0

_INTERPRETERS = {".py": [sys.executable], ".ps1": ["powershell", "-NoProfile", "-File"]}


def read_command(file: SourceFile) -> None:
    place, deadline = Place(file.name), time.monotonic() + TIMEOUT

    def run(*arguments: str) -> Map:
        return parse_json(_output_of(file, arguments, deadline), place)

    listing = run("--list")
    if "_meta" not in listing:
        hosts = dict.fromkeys(n for body in listing.values() for n in listed_hosts(body, place))
        variables = Map(place, {host: run("--host", host) for host in hosts})
        listing["_meta"] = Map(place, {"hostvars": variables})
    AnsibleReader(file, place).read_listing(listing)


def _output_of(script: SourceFile, arguments: tuple[str, ...], deadline: float) -> str:
    path, place = script.path, Place(script.name)
    interpreter = _INTERPRETERS.get(path.suffix.lower(), []) if sys.platform == "win32" else []
    # Output goes to files. With pipes, a child that the program leaves running would block us.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [*interpreter, str(path), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                cwd=script.workdir,
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise error_at(place, f"cannot be run: {reason}.", "Check its #! line.") from None
        try:
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)
                if max(os.fstat(file.fileno()).st_size for file in (output, errors)) > MAX_BYTES:
                    raise error_at(place, "printed more than the limit of 16 MB.")
                if time.monotonic() > deadline:
                    raise error_at(place, f"did not finish within {TIMEOUT:g} s.")
        finally:
            process.kill()
            process.wait()
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            last = errors.read(MAX_BYTES).decode(errors="replace").strip().rpartition("\n")[2]
            said = f": {printable(last[:200])}" if last else "."
            message = f"exited with status {process.returncode}{said}"
            raise error_at(place, message, f"Run it with {arguments[0]} to see why.")
        return decode_text(
            output.read(MAX_BYTES + 1), place.file, script.encoding, script.draft.warn
        )
