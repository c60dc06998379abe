"""Remote Desktop. Section numbers in this package are MS-RDPBCGR's unless they name another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fleet.transport.rdp.loading import load

if TYPE_CHECKING:
    from fleet.screen import Canvas
    from fleet.transport.base import Desktop, Route, Watcher

__all__ = ["connect"]


async def connect(route: Route, canvas: Canvas, watcher: Watcher) -> Desktop:
    """Log on, and return once the first whole picture is on the canvas."""
    await load("fleet.transport.rdp.desktop")
    from fleet.transport.rdp.desktop import RdpDesktop

    desktop = RdpDesktop(route, canvas, watcher)
    await desktop.open()
    return desktop
