"""A small simulated desktop that shows whatever its form draws with Pillow."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial

import numpy as np

from fleet.lab.simulated.desktop import Desktop
from fleet.lab.simulated.encodings import RAW, header
from fleet.lab.simulated.form import Form
from fleet.lab.simulated.rfb import RfbConnection
from fleet.screen import Rect
from tests.vision.pictures import Screen

_SIZE = (480, 240)


class DrawnForm(Form):
    """It takes keys as the lab's form does. Subclasses define `draw` and `click`."""

    def __init__(self):
        super().__init__("desk", lambda row: None)

    def pointer(self, x, y, buttons):
        if buttons & 1:
            self.click(x, y)


class _Desktop(Desktop):
    def scene(self):
        screen = Screen(_SIZE)
        self.form.draw(screen)
        return screen.image


class _Connection(RfbConnection):
    def _repaint(self, scene):
        if scene == self._scene and not self._damage:
            return []
        self._scene, self._damage = scene, set()
        return [header(self._screen, RAW) + self._format.pack(np.asarray(scene))]


@asynccontextmanager
async def drawn_desktop(folder, form):
    """Gives the host's settings."""
    desktop, password = _Desktop(form, "password"), folder / "password"
    desktop.screen = Rect(0, 0, *_SIZE)
    password.write_text(desktop.password)
    connection = partial(_Connection, desktop, lambda change: None)
    async with await asyncio.get_running_loop().create_server(connection, "127.0.0.1", 0) as server:
        yield {
            "protocol": "vnc",
            "address": "127.0.0.1",
            "port": server.sockets[0].getsockname()[1],
            "password": {"file": str(password)},
        }
