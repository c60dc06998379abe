"""Connects and signs in, through any ProxyJump hosts."""

from __future__ import annotations

import asyncio
import random
import time
from dataclasses import dataclass, replace

import anyio.to_thread
import asyncssh

from fleet.errors import Code, FleetError, bad_request
from fleet.redact import printable
from fleet.transport import stages
from fleet.transport.base import Dialer, PasswordNotChecked, Route
from fleet.transport.hops import socket_dialer
from fleet.transport.ssh import algorithms
from fleet.transport.ssh.config import ServerConfig, servers_on_the_way
from fleet.transport.ssh.connection import SshConnection
from fleet.transport.ssh.hostkeys import HostKeys
from fleet.transport.ssh.keys import Keys, load_keys
from fleet.transport.ssh.proxy_command import ProxyCommand
from fleet.transport.ssh.shell import SshShell
from fleet.transport.ssh.signin import SignIn
from fleet.transport.tcp import handshake_limit

_KEEPALIVE_SECONDS, _KEEPALIVES_MISSED = 10, 3
# What sshd says instead of its banner when it is turning connections away.
_BUSY = (b"Exceeded MaxStartups", b"Not allowed at this time")
# sshd drops handshakes past 10 at once. The connector does not know of ProxyJump hosts, so their
# limit is here.
_JUMPS_AT_ONCE = 8
# The pauses before a connection that the server shed is tried again. A server that hung up without
# a word may simply be broken, so it gets only the first few.
SHED_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_TRIES_WITHOUT_A_WORD = 4


class _Shed(FleetError):
    """The server hung up before its banner, so no credential was sent."""

    said_busy = False


@dataclass(frozen=True, slots=True)
class _Login:
    server: ServerConfig
    host_keys: HostKeys
    keys: Keys
    is_jump: bool


async def connect(route: Route) -> SshShell:
    *jumps, last = await anyio.to_thread.run_sync(_plan, route, abandon_on_cancel=True)
    opened: list[SshConnection] = []
    dial, endpoint = route.dial, route.endpoint
    try:
        for login in jumps:
            opened.append(await _jump(route, login, dial))
            shell = SshShell(opened[-1], replace(endpoint, name=login.server.place))
            dial = socket_dialer(shell.open_tunnel)
        return SshShell(await _connect_to(route, last, dial), endpoint, opened)
    except BaseException:
        for jump in reversed(opened):
            jump.abort()
            await jump.aclose()
        raise


def _plan(route: Route) -> list[_Login]:
    servers = servers_on_the_way(route.endpoint)
    logins = []
    for at, server in enumerate(servers):
        is_jump = at < len(servers) - 1
        host_keys = HostKeys(server, route.trust, behind=servers[:at], is_jump=is_jump)
        keys = load_keys(server, None if is_jump else route.endpoint.key, route.passphrase)
        logins.append(_Login(server, host_keys, keys, is_jump))
    return logins


async def _jump(route: Route, login: _Login, dial: Dialer) -> SshConnection:
    try:
        async with handshake_limit(("jump", login.server.place), _JUMPS_AT_ONCE):
            return await _connect_to(route, login, dial)
    except FleetError as error:
        raise error.again(f"jump host {login.server.place}: {error.message}") from None


async def _connect_to(route: Route, login: _Login, dial: Dialer) -> SshConnection:
    """One sshd may serve many addresses and ports, so our limit on handshakes cannot protect it."""
    if command := login.server.proxy_command:
        proxy = ProxyCommand(command)
        try:
            return await _try_once(route, login, socket_dialer(proxy.start))
        except _Shed as shed:
            raise (shed if shed.said_busy else await proxy.failure()) from None
    give_up = time.monotonic() + route.endpoint.connect_timeout
    for number, usual in enumerate(SHED_PAUSES):
        try:
            return await _try_once(route, login, dial)
        except _Shed as shed:
            pause = usual * random.uniform(0.5, 1.5)
            enough = number >= _TRIES_WITHOUT_A_WORD and not shed.said_busy
            if enough or time.monotonic() + pause > give_up:
                raise
        await asyncio.sleep(pause)
    return await _try_once(route, login, dial)


async def _try_once(route: Route, login: _Login, dial: Dialer) -> SshConnection:
    # A jump host must never see the password of the host behind it.
    sign_in = SignIn(login.server, login.keys, None if login.is_jump else route.password)
    options = _options(login, sign_in)
    trusted = False

    def check_host_key(blob: bytes) -> asyncssh.SSHKey:
        nonlocal trusted
        if trusted:  # Keys are exchanged again every hour or gigabyte.
            return login.host_keys.check_host_key(blob)
        stages.note(version=connection.get_extra_info("server_version"))
        route.entering("trust")
        key = login.host_keys.check_host_key(blob)
        trusted = True
        route.entering("sign-in")
        return key

    async def signed_in() -> None:
        try:
            await connection.signed_in
        except FleetError:
            raise
        except Exception as error:  # asyncssh passes on whatever parsing the server's bytes raised.
            raise _explain(error, connection, login.server, sign_in) from None
        if connection.gone:
            raise _explain(asyncssh.ConnectionLost("it hung up"), connection, login.server, sign_in)

    route.entering("tcp")
    sock = await dial(login.server.address, login.server.port)
    connection = SshConnection(options, check_host_key)
    try:
        route.entering("protocol")
        try:
            await asyncio.get_running_loop().create_connection(lambda: connection, sock=sock)
        except OSError as error:
            raise _explain(error, connection, login.server, sign_in) from None
        either = [connection.signed_in, sign_in.password_wanted]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if connection.signed_in.done():
            await signed_in()
        else:
            async with route.sign_in() as attempt:
                sign_in.release_password()
                try:
                    await signed_in()
                except FleetError as error:
                    if sign_in.password_sent:
                        raise
                    raise PasswordNotChecked(error.code, error.message, error.hint) from None
                attempt.accepted = True
    except BaseException:
        if not connection.signed_in.cancel() and not connection.signed_in.cancelled():
            connection.signed_in.exception()
        if connection.gone and not connection.bytes_received:
            sock.close()
        else:
            connection.abort()
            await connection.aclose()
        raise
    finally:
        sign_in.close()
    return connection


def _options(login: _Login, sign_in: SignIn) -> asyncssh.SSHClientConnectionOptions:
    server = login.server
    try:
        # With no config and no keys asyncssh reads no file, and forwards neither agent nor X11.
        return asyncssh.SSHClientConnectionOptions(
            config=None,
            client_keys=None,
            known_hosts=None,  # `SshConnection` asks `HostKeys` instead.
            x509_trusted_certs=None,
            x509_trusted_cert_paths=None,
            gss_host=None,
            host=server.address,
            port=server.port,
            username=server.user,
            client_factory=lambda: sign_in,
            preferred_auth=("publickey", "password", "keyboard-interactive"),
            compression_algs=("none", "zlib@openssh.com"),
            login_timeout=0,
            keepalive_interval=_KEEPALIVE_SECONDS,
            keepalive_count_max=_KEEPALIVES_MISSED,
            utf8_decode_errors="replace",
            encoding=None,
            **algorithms.to_offer(server.algorithms, login.host_keys.algorithms()),
        )
    except ValueError as error:
        raise bad_request(f"cannot use the SSH settings for {server.address}: {error}") from None


def _explain(
    error: Exception, connection: SshConnection, server: ServerConfig, sign_in: SignIn
) -> FleetError:
    reason = printable(str(error))
    if isinstance(error, asyncssh.PermissionDenied) or "authentication failures" in reason:
        return sign_in.refusal()
    if sign_in.password_sent:
        # The server may have counted this as a wrong password, so the gate must count it too.
        message = f"{server.place} hung up on the password of {server.user}: {reason}"
        return FleetError(Code.AUTH_FAILED, message)
    if connection.greeting.startswith(_BUSY):
        message = f"{server.place} is turning connections away"
        shed = _Shed(Code.UNREACHABLE, message, "Lower --concurrency, or raise MaxStartups.")
        shed.said_busy = True
        return shed
    if connection.greeting and not connection.get_extra_info("server_version"):
        said = connection.greeting.splitlines()[0][:40].decode("latin-1")
        return FleetError(
            Code.WRONG_PROTOCOL, f"{server.place} does not speak SSH 2: it said {said!a}"
        )
    if mismatch := algorithms.none_shared(*connection.first_messages, server.place):
        return mismatch
    if isinstance(error, asyncssh.ConnectionLost | OSError):
        kind = FleetError if connection.greeting else _Shed
        return kind(Code.UNREACHABLE, f"{server.place} hung up before the sign-in was over")
    return FleetError(
        Code.WRONG_PROTOCOL, f"the SSH handshake with {server.place} failed: {reason}"
    )
