"""`fleet looks --save`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet.actions.named_looks import FOLDER, check_name
from fleet.actions.paths import write_file
from fleet.cli import output
from fleet.cli.report import writable
from fleet.inventory.inventory import Inventory
from fleet.limb.expected import expected_on
from fleet.report.folding import fold_names
from fleet.vision.looks import Look
from fleet.vision.named.files import as_yaml
from fleet.vision.named.learning import Learned, learn
from fleet.vision.png import png


@dataclass(frozen=True, slots=True)
class Saved:
    file: Path
    source: Look
    learned: Learned
    replaced: bool
    others: Sequence[str]
    """The hosts that showed another look."""

    def as_json(self) -> dict[str, Any]:
        look = self.learned.look
        return {
            "name": look.name,
            "files": [str(self.file.with_suffix(".png")), str(self.file)],
            "shown": self.source.shown,
            "areas": [{"box": it.box, "holds": it.holds, "ticks": it.ticks} for it in look.areas],
            "replaced": self.replaced,
            "warnings": self.warnings(),
        }

    def warnings(self) -> list[str]:
        look, left_out, still_clocks = self.learned
        found = [
            f"{fold_names(each.odd_members)} will not have this look, because most hosts show "
            f"something else at {list(each.region)}. If that is no fault, add an area there."
            for each in left_out
        ]
        if self.others:
            found.append(
                f"{fold_names(self.others)} showed another screen, which was not saved. "
                "If that screen is right too, save it under another name."
            )
        if still_clocks and not any(area.ticks for area in look.areas):
            found.append(
                f"the time at {list(still_clocks[0])} did not change, so a frozen screen will have "
                "this look too. If it is a clock, save again with --watch 65s."
            )
        free = sum(area.box.area for area in look.areas if area.holds == "anything")
        if 2 * free > look.frame.bounds.area:
            found.append("over half of the screen may hold anything, so a dialog there is missed.")
        return found

    def show(self) -> None:
        look = self.learned.look
        done = "Replaced" if self.replaced else "Saved"
        output.say(f"{done} the look {look.name} with the screen of {self.source.shown}.")
        output.say(f"Review {self.file.with_suffix('.png')}, and what may differ in {self.file}")
        for warning in self.warnings():
            output.warn(warning)


def file_for(name: str) -> Path:
    """Where the look will be written. Raises before any machine is touched if it cannot be."""
    writable(Path(FOLDER, f"{check_name(name)}.png"))
    return writable(Path(FOLDER, f"{name}.yaml"))


async def save(file: Path, looks: Sequence[Look], inventory: Inventory) -> Saved:
    commonest = max(looks, key=lambda look: len(look.members))
    expected = expected_on(inventory.hosts[commonest.shown], commonest.frame, None)
    others = [name for look in looks if look is not commonest for name in look.members]
    learned = await learn(file.stem, commonest, expected)
    saved = Saved(file, commonest, learned, file.exists(), others)
    write_file(file.with_suffix(".png"), await png(commonest.frame))
    write_file(file, as_yaml(saved.learned.look).encode())
    return saved
