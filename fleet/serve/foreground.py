"""`fleet serve` as someone starts it: the server, or a guest of the one that is running."""

from __future__ import annotations

from collections.abc import Callable

import anyio

from fleet.api import Fleet
from fleet.errors import Code, FleetError
from fleet.serve.channel import codec
from fleet.serve.channel.address import find
from fleet.serve.channel.client import ServerGone, Stopped, submit
from fleet.serve.channel.wire import connected
from fleet.serve.server import serving, unwrapped
from fleet.serve.web.site import Site

_ATTEMPTS = 150
_PAUSE_SECONDS = 0.1


async def serve_site(fleet: Fleet, site: Site, on_ready: Callable[[int], None]) -> None:
    """Until cancelled, or `fleet serve --stop`. `on_ready` is given the port."""
    with unwrapped():
        for _ in range(_ATTEMPTS):
            if await _as_guest(fleet, site, on_ready) or await _as_server(fleet, site, on_ready):
                return
            await anyio.sleep(_PAUSE_SECONDS)  # Another is just starting, or just ending.
    raise FleetError(
        Code.TIMEOUT,
        "another `fleet serve` has this state folder, and cannot be reached.",
        "End it, or use another FLEET_HOME.",
    )


async def _as_server(fleet: Fleet, site: Site, on_ready: Callable[[int], None]) -> bool:
    from fleet.serve.web.hosting import hosting

    async with serving(fleet) as server:
        if server:
            async with hosting(fleet, site) as port:
                on_ready(port)
                await server.ending.wait()
    return server is not None


async def _as_guest(fleet: Fleet, site: Site, on_ready: Callable[[int], None]) -> bool:
    """The running server has the limbs, so it serves the site for as long as we stay."""
    async with connected(find(fleet.engine.home)) as wire:
        if wire:
            try:
                await submit(wire, "web", codec.dump(site), fleet, lambda m: on_ready(m["port"]))
            except ServerGone:
                return False
            except Stopped:
                pass
    return wire is not None
