"""Printing, such that secrets are masked and a machine's text stays text."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any

import click

from fleet.cli.flags import with_flags
from fleet.errors import FleetError
from fleet.redact import printable, safe_text


def say(text: str, *, err: bool = False) -> None:
    click.echo(safe_text(text), err=err)


def warn(text: str) -> None:
    say(f"warning: {text}", err=True)


def print_json(document: Any) -> None:
    """Indented for a person. For a program it is not, as indenting is slow."""
    click.echo(json.dumps(document, indent=2 if sys.stdout.isatty() else None, default=str))


def show(document: Any, text: str, *, as_json: bool) -> None:
    """Print a command's result: the document for `--json`, and otherwise the text."""
    if as_json:
        print_json(document)
    else:
        say(text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([one_line("" if c is None else str(c)) for c in row] for row in rows)]
    widths = [max(len(row[at]) for row in cells) for at in range(len(header))]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    click.echo("\n".join(lines))


def one_line(text: str) -> str:
    if text.isprintable():  # A table of thousands of hosts comes here for each cell.
        return text
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def show_error(error: FleetError) -> None:
    """For an error that ends the command."""
    message, hint = with_flags(error.message), with_flags(error.hint)
    say(f"{message}\n{hint}", err=True)
    if "--json" in sys.argv:
        print_json({"error": {"code": error.code, "message": message, "hint": hint}})


def local_time(unix: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(unix))
