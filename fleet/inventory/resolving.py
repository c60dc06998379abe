"""From a draft to hosts with every setting worked out."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from fleet.documents.text import error_at
from fleet.documents.values import as_written, texts_in
from fleet.errors import did_you_mean
from fleet.inventory.draft import Draft
from fleet.inventory.groups import GroupTree
from fleet.inventory.host import Endpoint, Host, SecretRef, TrustPolicy
from fleet.inventory.host_values import FILE_GATEWAY, SSH_ARGUMENTS, HostValues
from fleet.inventory.inventory import Inventory
from fleet.inventory.layers import SECRET_SETTINGS, Deferred, FromVar, Layer
from fleet.inventory.locations import is_url
from fleet.inventory.settings import SIDE_CHANNELS
from fleet.keyboards import LAYOUTS
from fleet.protocols import SSH, TRANSPORTS, WINRM, WINRM_TLS

MAX_HOPS = 16

# Settings that go to an Endpoint as they are.
_COMMANDS = ("shell", "encoding", "become", "become_user", "become_password")
_COMMON = ("user", "password", "key", "passphrase", "trust", "connect_timeout", "path", *_COMMANDS)
_OF_A_LOGON = ("admin", "vm_id", "program", "remote_app")
_RDP = ("load_balance_info", "kerberos", *_OF_A_LOGON)
_OWN = (*_COMMON, *_RDP, "domain", "size", "layout", "headers", "ticket")
_SIDE_INHERITS = ("user", "key", "passphrase", "connect_timeout", *_COMMANDS)
# Settings that go to a Host as they are.
_OF_THE_HOST = ("allow", "wpm", "ignore", "languages", "site", "if_occupied", "ui_unproven")
_HYPER_V_PORT = 2179


def resolve(draft: Draft) -> Inventory:
    resolver = _Resolver(draft)
    hosts = {name: resolver.host(name, ()) for name in draft.hosts}
    members: dict[str, list[str]] = {name: [] for name in draft.groups}
    for host in hosts.values():
        for group in host.groups:
            members[group].append(host.name)
    for name in members.keys() & hosts.keys():
        if members[name] != [name]:
            draft.warn(draft.groups[name].place, f"{name!r} selects both a host and a group.")
    groups = {name: tuple(them) for name, them in members.items()}
    return Inventory(hosts, groups, draft.warnings(), frozenset(draft.paths_read))


class _Resolver:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._tree = GroupTree(draft)
        self._hosts: dict[str, Host] = {}

    def host(self, name: str, waiting: tuple[str, ...]) -> Host:
        """`waiting` are the hosts whose tunnels lead through this one."""
        if name not in self._hosts:
            draft = self._draft.hosts[name]
            groups, inherited = self._tree.inherited(draft)
            values = HostValues(draft, groups, inherited.overridden_by(*draft.layers))
            self._take_secrets_from_vars(values)
            self._hosts[name] = self._build(values, (*waiting, name))
        return self._hosts[name]

    def _build(self, values: HostValues, path: tuple[str, ...]) -> Host:
        endpoint = self._endpoint(values, path)
        ssh = endpoint if endpoint.transport.kind == "shell" else None
        if ssh is None and (channel := next(filter(values.setting, SIDE_CHANNELS), None)):
            ssh = self._side_channel(channel, values, endpoint, path)
        if options := tuple(line for key in SSH_ARGUMENTS for line in values.setting(key, ())):
            ssh = ssh and replace(ssh, ssh_options=options)
            endpoint = ssh if ssh and endpoint.transport.kind == "shell" else endpoint
            self._warn_of_unused_proxy(values, endpoint)
        asks_first = values.setting("if_occupied") == "yield"
        if asks_first and endpoint.transport.opens_with_logon and not ssh:
            message = "`if_occupied: yield` needs `ssh` or `winrm`. Its desktops will not open."
            self._draft.warn(values.place_of("if_occupied"), message)
        variables = values.vars()
        vaulted = [each for each in texts_in(variables) if each in self._draft.vaulted]
        return Host(
            name=values.draft.name,
            endpoint=endpoint,
            ssh=ssh,
            index=values.draft.index or 1,
            groups=values.groups,
            vars=variables,
            display=values.setting("ssh.display") or values.setting("display"),
            vaulted=tuple(SecretRef("literal", each) for each in vaulted),
            **_given(values, "", _OF_THE_HOST),
        )

    def _warn_of_unused_proxy(self, values: HostValues, endpoint: Endpoint) -> None:
        for key in SSH_ARGUMENTS if endpoint.transport is not SSH and not endpoint.via else ():
            if any(line.lower().startswith("proxycommand") for line in values.setting(key, ())):
                message = "a ProxyCommand serves only SSH, so other protocols do not use it."
                self._draft.warn(values.place_of(key), f"{message} Set fleet_via.")

    def _endpoint(self, values: HostValues, path: tuple[str, ...]) -> Endpoint:
        address = values.address()
        transport = values.transport()
        port = values.port(transport)
        given = {"shell": transport.default_shell, **_given(values, "", _OWN)}
        if transport.has_domains:
            _split_domain(given)
        if (layout := given.get("layout")) and layout not in LAYOUTS:
            message = f"the layout {layout!r} is not one of {', '.join(LAYOUTS)}."
            self._draft.warn(values.place_of("layout"), f"{message} Its desktops will not open.")
        if "path" in given and not transport.has_paths:
            del given["path"]
        via = _with_proxy(self._via(values, "via", path), values.setting("proxy"), values)
        gateway = values.setting("gateway")
        if "gateway" not in values.merged.settings and not values.setting("via"):
            gateway = values.setting(FILE_GATEWAY)
        number = port or transport.port
        if transport.opens_with_logon:
            via = _gateway(gateway, via, given) if gateway else via
            number = port or (_HYPER_V_PORT if "vm_id" in given else number)
        else:
            given = {name: value for name, value in given.items() if name not in _OF_A_LOGON}
        return Endpoint(
            path[-1], transport.name, address, number, port is not None, via=via, **given
        )

    def _side_channel(
        self, channel: str, values: HostValues, main: Endpoint, path: tuple[str, ...]
    ) -> Endpoint:
        prefix = f"{channel}."
        transport = TRANSPORTS[values.setting(prefix + "protocol", channel)]
        address = values.setting(prefix + "address", main.address)
        port = values.port(transport, prefix)
        if not values.setting(prefix + "protocol") and (transport, port) == (WINRM, WINRM_TLS.port):
            transport = WINRM_TLS
        given = {"shell": transport.default_shell, **_given(values, "", _SIDE_INHERITS)}
        if transport.has_domains and main.transport.has_domains:
            # RDP and WinRM take the same Windows account.
            given |= {"user": main.user, "domain": main.domain, "kerberos": main.kerberos}
            if prefix + "user" not in values.merged.settings:
                given["password"] = main.password
        given |= _given(values, prefix, _COMMON)
        if transport.has_domains:
            _split_domain(given)
        if main.trust.mode == "strict":
            given.setdefault("trust", main.trust)
        via = main.via
        if values.merged.settings.keys() & {prefix + "via", prefix + "proxy"}:
            own = {key: prefix + key for key in ("via", "proxy")}
            keys = {key: own[key] if own[key] in values.merged.settings else key for key in own}
            tunnel = self._via(values, keys["via"], path)
            via = _with_proxy(tunnel, values.setting(keys["proxy"]), values)
        number = port or transport.port
        return Endpoint(
            main.name, transport.name, address, number, port is not None, via=via, **given
        )

    def _via(self, values: HostValues, key: str, path: tuple[str, ...]) -> Endpoint | None:
        if (target := values.setting(key)) is None:
            return None
        place, what = values.place_of(key), f"'via' on host {path[-1]}"
        if target not in self._draft.hosts:
            if is_url(target):
                return self._jumps(values, key)
            message = f"{what} names {target!r}, which is not a host."
            hint = "Name an SSH host of the inventory, or give a URL such as ssh://ops@jump."
            raise error_at(place, message + did_you_mean(target, self._draft.hosts), hint)
        if target == path[-1] and not any(key in each.settings for each in values.draft.layers):
            return None  # The bastion inherited `via` from the defaults of the hosts behind it.
        if target in path:
            cycle = " > ".join((*path[path.index(target) :], target))
            raise error_at(place, f"'via' goes round in a cycle: {cycle}.")
        jump = self.host(target, path).ssh if len(path) <= MAX_HOPS else None
        if len(path) > MAX_HOPS or (jump and len(jump.with_hops()) > MAX_HOPS):
            raise error_at(place, f"{what} leads through more than {MAX_HOPS} hosts.")
        if jump is None or not jump.transport.can_tunnel:
            raise error_at(place, f"{what} names {target!r}, which has no SSH to tunnel through.")
        return jump

    def _jumps(self, values: HostValues, key: str) -> Endpoint | None:
        """A tunnel through URLs, the first being nearest to the controller."""
        place, what = values.place_of(key), f"the 'via' of host {values.draft.name}"
        urls = re.split(r",\s*(?=\w+://)", values.setting(key))
        if len(urls) > MAX_HOPS:
            raise error_at(place, f"{what} leads through more than {MAX_HOPS} hosts.")
        strict = values.setting("trust", TrustPolicy()).mode == "strict"
        jump = None
        for url in urls:
            layer = Layer(place, Path(), what, templated=False)
            layer.set("url", url, place)
            self._draft.warn_of_literals(layer)
            parts = layer.settings
            transport = TRANSPORTS[parts["protocol"]] if parts.get("protocol") else None
            if not (transport and transport.can_tunnel and parts.get("address")):
                raise error_at(place, f"{what} must be a host's name, or such as ssh://ops@jump.")
            jump = Endpoint(
                parts["address"],
                transport.name,
                parts["address"],
                int(parts.get("port") or transport.port),
                "port" in parts,
                user=parts.get("user"),
                password=parts.get("password"),
                via=jump,
                trust=TrustPolicy("strict" if strict else "first-use"),
                **_given(values, "", ("connect_timeout",)),
            )
        return jump

    def _take_secrets_from_vars(self, values: HostValues) -> None:
        settings, variables = values.merged.settings, values.merged.vars
        secrets: dict[str, Any] = {}
        for name in self._draft.secret_vars.intersection(variables):
            _take_var(name, variables, secrets)
        for key in SECRET_SETTINGS:
            if isinstance(source := settings.get(key), FromVar):
                settings[key] = self._secret_from(secrets.get(source.name), values, key)

    def _secret_from(self, secret: Any, values: HostValues, key: str) -> SecretRef | None:
        if isinstance(secret, str | int | float):
            self._draft.warn_of_literal(values.place_of(key), key, as_written(secret))
            return SecretRef("literal", as_written(secret))
        message = f"the var that holds this {key} cannot be read. Set fleet_{key}."
        self._draft.warn(values.place_of(key), message)
        return None


def _split_domain(given: dict[str, Any]) -> None:
    user = given.get("user") or ""
    if "\\" in user:
        given["domain"], _, given["user"] = user.partition("\\")
    elif "@" in user:
        # ann@corp.example includes its domain, which overrides an inherited one.
        given.pop("domain", None)


def _with_proxy(
    via: Endpoint | None, proxy: Endpoint | None, values: HostValues
) -> Endpoint | None:
    """The proxy comes after the tunnel, unless the tunnel itself goes through that proxy."""
    if proxy is None or (via and any(each.name == proxy.name for each in via.with_hops())):
        return via
    return replace(proxy, via=via, **_given(values, "", ("connect_timeout",)))


def _gateway(gateway: Endpoint, via: Endpoint | None, host: dict[str, Any]) -> Endpoint:
    """Unless it has an account or a token of its own, a gateway takes the host's account."""
    fields: dict[str, Any] = {key: getattr(gateway, key) for key in ("user", "domain", "password")}
    if not (gateway.user or gateway.token):
        fields = {name: own or host.get(name) for name, own in fields.items()}
    _split_domain(fields)
    trust = host.get("trust", gateway.trust)
    # A fingerprint is one server's own, so the gateway cannot share it.
    if gateway.trust != TrustPolicy() or trust.mode == "fingerprint":
        trust = gateway.trust
    fields |= {name: value for name, value in host.items() if name.startswith("connect_timeout")}
    return replace(gateway, via=via, trust=trust, **fields)


def _take_var(name: str, variables: dict[str, Any], taken: dict[str, Any]) -> None:
    """Move a var to `taken`. If it is only `{{ other }}`, move that var too."""
    chain, value = [], None
    while name in variables:
        chain.append(name)
        value = variables.pop(name)
        if isinstance(value, Deferred) and value.alias_of:
            name, value = value.alias_of, taken.get(value.alias_of)
    taken.update(dict.fromkeys(chain, value))


def _given(values: HostValues, prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of these settings that have a value. A host has few, so only its own are tried."""
    given = {}
    for key in list(values.merged.settings):
        name = key.removeprefix(prefix)
        if name in names and key.startswith(prefix) and (value := values.setting(key)) is not None:
            given[name] = value
            if name in ("connect_timeout", "shell"):
                given[f"{name}_written"] = True
    return given
