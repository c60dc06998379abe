"""A run's report, for a person at the wall."""

from __future__ import annotations

import anyio
from starlette.responses import HTMLResponse, PlainTextResponse, Response

from fleet.errors import FleetError
from fleet.redact import safe_text
from fleet.report import render
from fleet.serve.wall.board import Board


async def report_of(board: Board, run: str) -> Response:
    history = board.fleet.history
    try:
        await board.fleet.flush_journal()
        async with board.making_report:
            recorded = await anyio.to_thread.run_sync(history.run, run)
            if not board.shows_all(recorded.hosts):
                return PlainTextResponse("That run has hosts outside this server's --limit.", 404)
            page = await anyio.to_thread.run_sync(render, history, recorded.row.id, "html")
    except FleetError as error:
        return PlainTextResponse(safe_text(f"There is no report: {error.message}."), 404)
    return HTMLResponse(page)
