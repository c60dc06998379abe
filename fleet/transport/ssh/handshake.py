"""From a route to a signed-in `Shell`, through any ProxyJump hosts."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

import anyio.to_thread
import asyncssh
from asyncssh.encryption import get_default_encryption_algs

from fleet.errors import Code, FleetError, bad_request
from fleet.redact import printable
from fleet.transport.base import Dialer, Route
from fleet.transport.ssh import tunnel
from fleet.transport.ssh.config import Hop, hops_to
from fleet.transport.ssh.hostkeys import HostKeys
from fleet.transport.ssh.keys import Keys, load_keys
from fleet.transport.ssh.link import Link
from fleet.transport.ssh.shell import Shell
from fleet.transport.ssh.signin import SignIn

# AES-GCM first: asyncssh spends three cipher set-ups on each ChaCha20 packet, and one on these.
_CIPHERS = sorted(
    (name.decode() for name in get_default_encryption_algs()), key=lambda name: "gcm" not in name
)
_KEEPALIVE_SECONDS, _KEEPALIVES_MISSED = 10, 3
# What sshd says instead of its banner when it is turning connections away.
_BUSY = (b"Exceeded MaxStartups", b"Not allowed at this time")
# A default sshd drops handshakes past 10 at once, and limbs cannot see a ProxyJump to pace it.
_JUMPS_AT_ONCE = 8
_paces: WeakValueDictionary[tuple[object, str], asyncio.Semaphore] = WeakValueDictionary()


@dataclass(frozen=True, slots=True)
class _Leg:
    hop: Hop
    host_keys: HostKeys
    keys: Keys
    is_jump: bool


async def connect(route: Route) -> Shell:
    *jumps, last = await anyio.to_thread.run_sync(_plan, route, abandon_on_cancel=True)
    links: list[Link] = []
    dial = route.dial
    try:
        for leg in jumps:
            links.append(await _jump(route, leg, dial))
            dial = partial(tunnel.dial, links[-1], leg.hop.place)
        return Shell(await _reach(route, last, dial), route.endpoint, links)
    except BaseException:
        for link in reversed(links):
            link.abort()
            await link.aclose()
        raise


def _plan(route: Route) -> list[_Leg]:
    hops = hops_to(route.endpoint)
    legs = []
    for at, hop in enumerate(hops):
        is_jump = at < len(hops) - 1
        host_keys = HostKeys(hop, route.trust, behind=hops[:at], is_jump=is_jump)
        keys = load_keys(hop, None if is_jump else route.endpoint.key, route.passphrase)
        legs.append(_Leg(hop, host_keys, keys, is_jump))
    return legs


async def _jump(route: Route, leg: _Leg, dial: Dialer) -> Link:
    key = (asyncio.get_running_loop(), leg.hop.place)
    try:
        async with _paces.setdefault(key, asyncio.Semaphore(_JUMPS_AT_ONCE)):
            return await _reach(route, leg, dial)
    except FleetError as error:
        message = f"jump host {leg.hop.place}: {error.message}"
        raise FleetError(error.code, message, error.hint, data=error.data) from None


async def _reach(route: Route, leg: _Leg, dial: Dialer) -> Link:
    # The host's password is for the host: a jump host never sees it.
    sign_in = SignIn(leg.hop, leg.keys, None if leg.is_jump else route.password)
    options = _options(leg, sign_in)
    trusted = False

    def judge(blob: bytes) -> asyncssh.SSHKey:
        nonlocal trusted
        if trusted:  # Keys are exchanged again every hour or gigabyte.
            return leg.host_keys.judge(blob)
        route.entering("trust")
        key = leg.host_keys.judge(blob)
        trusted = True
        route.entering("sign-in")
        return key

    async def signed_in() -> None:
        try:
            await link.signed_in
        except FleetError:
            raise
        except Exception as error:  # asyncssh passes on whatever parsing the server's bytes raised.
            raise _explain(error, link, leg.hop, sign_in) from None
        if link.gone:
            raise _explain(asyncssh.ConnectionLost("it hung up"), link, leg.hop, sign_in)

    route.entering("tcp")
    sock = await dial(leg.hop.address, leg.hop.port)
    link = Link(options, judge)
    try:
        route.entering("protocol")
        try:
            await asyncio.get_running_loop().create_connection(lambda: link, sock=sock)
        except OSError as error:
            raise _explain(error, link, leg.hop, sign_in) from None
        either = [link.signed_in, sign_in.password_wanted]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if link.signed_in.done():
            await signed_in()
        else:
            async with route.sign_in() as attempt:
                sign_in.release_password()
                await signed_in()
                attempt.accepted = True
    except BaseException:
        if not link.signed_in.cancel() and not link.signed_in.cancelled():
            link.signed_in.exception()
        if link.gone and not link.bytes_received:
            sock.close()
        else:
            link.abort()
            await link.aclose()
        raise
    finally:
        sign_in.close()
    return link


def _options(leg: _Leg, sign_in: SignIn) -> asyncssh.SSHClientConnectionOptions:
    hop = leg.hop
    try:
        # With no config and no keys asyncssh reads no file, and forwards neither agent nor X11.
        return asyncssh.SSHClientConnectionOptions(
            config=None,
            client_keys=None,
            known_hosts=None,  # `Link` asks `HostKeys` instead.
            x509_trusted_certs=None,
            x509_trusted_cert_paths=None,
            gss_host=None,
            host=hop.address,
            port=hop.port,
            username=hop.user,
            client_factory=lambda: sign_in,
            preferred_auth=("publickey", "password", "keyboard-interactive"),
            server_host_key_algs=hop.host_key_algorithms or leg.host_keys.algorithms(),
            compression_algs=("none", "zlib@openssh.com"),
            login_timeout=0,
            keepalive_interval=_KEEPALIVE_SECONDS,
            keepalive_count_max=_KEEPALIVES_MISSED,
            utf8_decode_errors="replace",
            encoding=None,
            **{"encryption_algs": _CIPHERS, **hop.algorithms},
        )
    except ValueError as error:
        raise bad_request(f"cannot use the SSH settings for {hop.address}: {error}") from None


def _explain(error: Exception, link: Link, hop: Hop, sign_in: SignIn) -> FleetError:
    reason = printable(str(error))
    if isinstance(error, asyncssh.PermissionDenied) or "authentication failures" in reason:
        return sign_in.refusal()
    if sign_in.password_sent:
        # The directory may have counted it, so the gate must.
        message = f"{hop.place} hung up on the password of {hop.user}: {reason}"
        return FleetError(Code.AUTH_FAILED, message)
    if link.greeting.startswith(_BUSY):
        message = f"{hop.place} is turning connections away"
        return FleetError(Code.UNREACHABLE, message, "Lower --concurrency, or raise MaxStartups.")
    if link.greeting and not link.get_extra_info("server_version"):
        said = link.greeting.splitlines()[0][:40].decode("latin-1")
        return FleetError(
            Code.WRONG_PROTOCOL, f"{hop.place} does not speak SSH 2: it said {said!a}"
        )
    if isinstance(error, asyncssh.ConnectionLost | OSError):
        return FleetError(Code.UNREACHABLE, f"{hop.place} hung up before the sign-in was over")
    return FleetError(Code.WRONG_PROTOCOL, f"the SSH handshake with {hop.place} failed: {reason}")
