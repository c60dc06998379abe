"""The wall's screens, sorted into looks for the page."""

from __future__ import annotations

import base64
from contextlib import suppress
from dataclasses import replace

import anyio

from fleet.actions.named_looks import load_look, saved_files
from fleet.actions.paths import Paths
from fleet.errors import FleetError
from fleet.limb.expected import expected_on
from fleet.redact import safe_text
from fleet.report.differences import few_names, sentence
from fleet.serve.wall.board import Board, Facts
from fleet.vision.differences import Difference, Variant
from fleet.vision.looks import needing_attention, sort_looks
from fleet.vision.named.drift import sort_against
from fleet.vision.named.files import SavedLook

_MOST_DIFFERENCES = 8


async def looks_of(board: Board) -> Facts:
    """The tile ids of each look, and the differences that need attention. The odd come first."""
    # Two inventories may use one name, so the screens are sorted under their tiles' ids.
    frames, expected, names = {}, {}, {}
    for tile in board.tiles.values():
        if desktop := board.live(tile):
            key = str(tile.id)
            frames[key], names[key] = desktop.screen.frame, safe_text(tile.host.name)
            expected[key] = expected_on(tile.host, frames[key], desktop)
    saved = await anyio.to_thread.run_sync(_saved_looks, board.fleet.paths)
    looks = await (sort_against(saved, frames, expected) if saved else sort_looks(frames, expected))
    differences = needing_attention(looks)
    odd = {key for each in differences for key in each.odd_members}
    members = [
        [int(key) for key in sorted(look.members, key=lambda key: key not in odd)] for look in looks
    ]
    order = sorted(
        zip(looks, members, strict=True), key=lambda it: (bool(it[0].name), len(it[1]), min(it[1]))
    )
    return {
        "looks": [ids for _, ids in order],
        "names": [look.name for look, _ in order] if saved else None,
        "differences": [_described(each, names) for each in differences[:_MOST_DIFFERENCES]],
        "more": len(differences[_MOST_DIFFERENCES:]),
    }


def _saved_looks(paths: Paths) -> list[SavedLook]:
    files, looks = saved_files(paths), []
    for name in files:
        with suppress(FleetError):  # `fleet looks --against` says what is wrong with the file.
            looks.append(load_look(name, files))
    return looks


def _described(difference: Difference, names: dict[str, str]) -> Facts:
    def named(variant: Variant) -> Variant:
        return replace(variant, members=tuple(names[key] for key in variant.members))

    usual, others = difference.usual, difference.others
    captions = [(each, few_names(named(each).members)) for each in others if each.picture]
    return {
        "text": sentence(replace(difference, usual=named(usual), others=tuple(map(named, others)))),
        "pictures": [
            {
                "id": int((each.members or others[0].members)[0]),
                "caption": caption,
                "png": base64.b64encode(each.picture).decode(),
            }
            for each, caption in (*captions, (usual, difference.saved or "usual"))
        ],
    }
