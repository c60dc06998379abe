"""A hop through an RD Gateway (MS-TSGU, its HTTP transport).

`https.py` makes a request and signs in. `carriers.py` turns the answer into a way to exchange
bytes: a WebSocket, or one HTTP connection for each direction. `tunnel.py` speaks the gateway's own
packets over that. `kdc_proxy.py` carries Kerberos, which a gateway does not tunnel.
"""

from __future__ import annotations

from fleet.errors import bad_request
from fleet.transport.base import ByteStream, Route, on_failure
from fleet.transport.gateway.carriers import open_carrier
from fleet.transport.gateway.kdc_proxy import KERBEROS_PORT, ask_by_proxy
from fleet.transport.gateway.tunnel import Tunnel


async def connect(route: Route, address: str, port: int) -> ByteStream:
    """Return a stream to `address` and `port`. The gateway resolves the name."""
    gateway = route.endpoint
    if port == KERBEROS_PORT:
        return await ask_by_proxy(route, address)
    if not (gateway.token or (gateway.user and route.password is not None)):
        raise bad_request(
            "it needs a `user` and a `password`, or a `token`",
            "Set them for the host, or under `gateway`.",
        )
    token = await route.resolve(gateway.token) if gateway.token else None
    tunnel = Tunnel(await open_carrier(route))
    with on_failure(tunnel.close):
        await tunnel.open(route, token, address, port)
    return tunnel
