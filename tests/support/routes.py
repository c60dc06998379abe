"""What a limb would give a transport, for tests that have no limb."""

from contextlib import asynccontextmanager
from pathlib import Path

from fleet.errors import FleetError
from fleet.inventory.host import Endpoint, SecretRef, TrustPolicy
from fleet.redact import Secret
from fleet.store.pins import Pins
from fleet.transport.base import Attempt, Route
from fleet.transport.tcp import dial
from fleet.transport.trust import Trust


def endpoint_of(name, settings):
    """The endpoint that an inventory would make of a lab host's settings."""
    fields = {"name": name, **settings}
    if "password" in settings:
        fields["password"] = SecretRef("file", settings["password"]["file"])
    if "key" in settings:
        fields["key"] = Path(settings["key"])
    if "trust" in settings:
        fields["trust"] = TrustPolicy("fingerprint", settings["trust"]["fingerprint"])
    if "size" in settings:
        fields["size"] = tuple(map(int, settings["size"].split("x")))
    return Endpoint(**fields)


def route_to(endpoint, tmp_path, **overrides):
    """`overrides` are fields of `Route`. A password or passphrase may be plain text."""
    fields = {
        "dial": dial,
        "trust": Trust(endpoint, Pins(tmp_path)),
        "password": endpoint.password,
        "passphrase": endpoint.passphrase,
        **overrides,
    }
    for name in ("password", "passphrase"):
        fields[name] = _secret(fields[name])
    return Route(endpoint, **fields)


def _secret(given):
    if isinstance(given, SecretRef):
        assert given.source in ("file", "literal")
        given = Path(given.value).read_text() if given.source == "file" else given.value
    return Secret(given) if isinstance(given, str) else given


class Recorder:
    """A `Watcher` that remembers what it heard."""

    def __init__(self):
        self.moves = 0
        self.bytes = 0
        self.losses = []

    def pointer_moved(self):
        self.moves += 1

    def received(self, count):
        self.bytes += count

    def lost(self, ending, error):
        self.losses.append((ending, error))


class Gate:
    """A `Route.sign_in` that remembers how each attempt ended."""

    def __init__(self):
        self.outcomes = []

    @asynccontextmanager
    async def __call__(self):
        attempt = Attempt()
        try:
            yield attempt
        except FleetError as error:
            self.outcomes.append(error.code)
            raise
        self.outcomes.append(attempt.accepted)
