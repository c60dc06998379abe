"""Starting the Tk form on a display, and reading what it received."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from fleet.errors import bad_request
from fleet.lab import design
from fleet.lab.control import CONTROL_FILE, ask
from fleet.lab.processes import Processes, find_program


@cache
def tk_python() -> str | None:
    """The system's Python comes first: the Tk in standalone builds cannot smooth its fonts."""
    for name in ("/usr/bin/python3", sys.executable, "python3"):
        if python := find_program(name):
            probe = subprocess.run([python, "-I", "-c", "import tkinter"], capture_output=True)
            if probe.returncode == 0:
                return python
    return None


class Form:
    """The form that runs in a desktop's folder."""

    where = staticmethod(design.where)

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def start(self, name: str, processes: Processes, env: Mapping[str, str]) -> None:
        python = tk_python()
        if python is None:
            raise bad_request("no Python here has tkinter", "Install python3-tk.")
        drawing = {
            "name": name,
            "boxes": design.BOXES,
            "colours": design.COLOURS,
            "texts": design.TEXTS,
            "font_pixels": design.FONT_PIXELS,
            "title_pixels": design.TITLE_PIXELS,
        }
        (self._folder / "form.json").write_text(json.dumps(drawing))
        control = self._folder / CONTROL_FILE
        control.unlink(missing_ok=True)
        script = Path(__file__).with_name("tk_form.py")
        processes.start("form", [python, "-I", script], env).wait_until(control.exists)

    def tell(self, command: str, *arguments: Any) -> None:
        ask(self._folder, command, *arguments)

    def text(self, field: str = "tag") -> str:
        return str(ask(self._folder, "text", field))

    def events(self) -> list[dict[str, Any]]:
        *whole_lines, _ = (self._folder / "events.jsonl").read_bytes().split(b"\n")
        return [json.loads(line) for line in whole_lines]

    def saved(self) -> list[str]:
        return [event["tag"] for event in self.events() if event["event"] == "saved"]
