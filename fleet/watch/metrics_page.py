"""Serves `/metrics` from threads of its own, so that a busy round never delays a scrape."""

from __future__ import annotations

import hmac
import ipaddress
import re
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from fleet.errors import bad_request
from fleet.telemetry import prometheus

_PLACE = re.compile(r"(?:(?:\[(.+)\]|([^:]+)):)?(\d{1,5})")


class _Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = not hasattr(socket, "SO_EXCLUSIVEADDRUSE")

    def __init__(self, address: str, port: int, tokens: Sequence[str]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.tokens = [f"Bearer {token}".encode() for token in tokens]
        super().__init__((address, port), _Handler)

    def handle_error(self, *arguments: Any) -> None:
        """Print nothing when a scraper hangs up."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        given, tokens = self.headers.get("Authorization", "").encode(), self.server.tokens
        if self.path.partition("?")[0] != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND, "Only /metrics is served")
        elif tokens and not any(hmac.compare_digest(given, token) for token in tokens):
            self.send_error(HTTPStatus.UNAUTHORIZED)
        else:
            self._send_metrics()

    def _send_metrics(self) -> None:
        body, kind = prometheus.exposition()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not logged."""


@contextmanager
def serving_metrics(place: str, tokens: Sequence[str]) -> Iterator[str]:
    """`place` is `[ADDRESS:]PORT`. Gives the page's URL. Enter it before the `Fleet` opens."""
    if not (found := _PLACE.fullmatch(place)) or int(found[3]) > 65535:
        raise bad_request(f"--metrics takes PORT or ADDRESS:PORT, but got {place!r}.")
    address = found[1] or found[2] or "127.0.0.1"
    if not (tokens or _is_loopback(address)):
        hint = "Add --metrics-token-file, or give only a port."
        raise bad_request(f"other machines could read the metrics at {address}.", hint)
    try:
        server = _Server(address, int(found[3]), tokens)
    except (OSError, ValueError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise bad_request(f"cannot serve metrics at {place}: {reason}.", "Give another.") from None
    prometheus.enable()
    with server:
        threading.Thread(target=server.serve_forever, name="fleet-metrics", daemon=True).start()
        try:
            shown = f"[{address}]" if ":" in address else address
            yield f"http://{shown}:{server.server_address[1]}/metrics"
        finally:
            server.shutdown()


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"
