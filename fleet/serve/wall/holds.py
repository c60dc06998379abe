"""Whose hold a person may end. Each person's hold is their own."""

from __future__ import annotations

from collections import Counter

from fleet.redact import safe_text
from fleet.serve.wall.board import Board, Facts, WallTile


def holder_of(board: Board, tile: WallTile) -> str | None:
    """Who has taken the machine until further notice. A person who was only noticed has not."""
    lease = board.fleet.lease_status(tile.host.endpoint.machine)
    return lease["holder"] if lease["state"] == "person" and lease["expires_in"] is None else None


def to_take(board: Board, tiles: list[WallTile], instead_of: str | None) -> list[WallTile]:
    """The machines that nobody has taken, and those of the one person who was named."""
    holders = ((tile, holder_of(board, tile)) for tile in tiles)
    return [tile for tile, holder in holders if not holder or safe_text(holder) == instead_of]


def to_give(board: Board, tiles: list[WallTile], person: str) -> list[WallTile]:
    return [tile for tile in tiles if holder_of(board, tile) == person]


def confirmation(board: Board, tiles: list[WallTile], person: str) -> Facts:
    """What the leases say now of the machines that a person asked to take."""
    holders = Counter(holder_of(board, tile) for tile in tiles)
    yours, missed = holders.pop(person, 0), holders.pop(None, 0)
    others = {safe_text(name): count for name, count in holders.items() if name}
    return {"yours": yours, "others": others, "missed": missed}
