"""Ansible's vars: which of them are settings, and the group_vars and host_vars folders."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet.documents.templates import is_template
from fleet.documents.text import Place, read_text
from fleet.documents.values import Map, as_mapping, plain, texts_in
from fleet.documents.yaml import Tags, parse_yaml
from fleet.inventory.draft import Draft, GroupDraft
from fleet.inventory.formats.ssh_arguments import read_ssh_arguments
from fleet.inventory.formats.vault import HEADER, HOW_TO_UNLOCK, decrypt, vault_password
from fleet.inventory.host_values import DEFAULT_PROTOCOL, SHELL_PORT
from fleet.inventory.layers import JUST_A_VAR, Deferred, FromVar, Layer
from fleet.inventory.settings import HOST_KEYS


@dataclass(frozen=True)
class Vaulted:
    """A value that Ansible Vault encrypted."""

    text: str


TAGS: Tags = {"!vault": lambda text: Vaulted(str(text)), "!unsafe": str}

# Where two vars give one setting, the later wins, as in Ansible's ssh plugin.
_SETTINGS = {
    "ansible_host": "address",
    "ansible_ssh_host": "address",
    "ansible_port": SHELL_PORT,
    "ansible_ssh_port": SHELL_PORT,
    "ansible_user": "user",
    "ansible_ssh_user": "user",
    "ansible_private_key_file": "key",
    "ansible_ssh_private_key_file": "key",
    "ansible_become": "become",
    "ansible_become_user": "become_user",
}
_PASSWORD = re.compile(r"ansible_((ssh|winrm|psrp)_)?pass(word)?")
_BECOME_PASSWORD = re.compile(r"ansible_(become|sudo)_pass(word)?")
_OTHER_SECRET = re.compile(
    r"(?:ansible|fleet)_\w*(?:pass|password|passphrase|secret|token|private_key)"
)
_FROM_ENV = re.compile(r"""\{\{\s*lookup\(\s*['"][a-z.]*env['"]\s*,\s*['"](\w+)['"]\s*\)\s*\}\}""")
_SSH = ("ssh", "smart", "paramiko", "paramiko_ssh")
_SUDO = ("sudo", "ansible.builtin.sudo")
_OWN_PREFIX = "fleet_"
_SUFFIXES = (".yml", ".yaml", ".json")


def vars_layer(draft: Draft, written: Any, place: Place, folder: Path, what: str) -> Layer:
    layer = Layer(place, folder, what)
    written = as_mapping(written, place, f"the vars of {what}")
    own = Layer(place, folder, what)
    for name in [name for name, value in written.items() if _has_vault(value)]:
        written[name] = _unlocked(draft, written[name], written.place_of(name))
    for name, value in written.items():
        where = written.place_of(name)
        if name != name.lower() and name.lower().startswith(("ansible_", _OWN_PREFIX)):
            draft.warn(where, f"{name!r} has no effect, as only {name.lower()!r} is a setting.")
        if _has_vault(value):
            draft.warn(where, f"a value encrypted with Ansible Vault is left out. {HOW_TO_UNLOCK}")
            if _PASSWORD.fullmatch(name):
                layer.put("password", None, where)
        elif name.startswith(_OWN_PREFIX) and name.removeprefix(_OWN_PREFIX) in HOST_KEYS:
            own.set(name.removeprefix(_OWN_PREFIX), value, where)
        elif _PASSWORD.fullmatch(name):
            layer.put("password", _password(draft, layer, value, where), where)
        elif _BECOME_PASSWORD.fullmatch(name):
            layer.put("become_password", _password(draft, layer, value, where), where)
        elif _OTHER_SECRET.fullmatch(name.lower()):
            if found := JUST_A_VAR.fullmatch(str(value)):
                draft.secret_vars.add(found[1])
        else:
            layer.vars[name] = plain(value)
    _read_connection(draft, layer, written)
    for name, value in layer.vars.items():
        if is_template(value):
            layer.vars[name] = Deferred(value, written.place_of(name), folder)
    layer = layer.overridden_by(own)
    draft.warn_of_literals(layer)
    return layer


def read_vars_folders(draft: Draft, folder: Path) -> None:
    """Apply `folder`'s group_vars and host_vars to the hosts and groups of Ansible sources."""
    groups: dict[str, GroupDraft] = {**draft.groups, "all": draft.ansible}
    groups.setdefault("ungrouped", draft.ungrouped)
    for name, path in _vars_files(folder / "group_vars", groups):
        groups[name].overrides += _file_layers(draft, path, folder, f"group {name}")
    for name, path in _vars_files(folder / "host_vars", draft.hosts):
        draft.hosts[name].layers += _file_layers(draft, path, folder, f"host {name}")


def _has_vault(value: Any) -> bool:
    if isinstance(value, dict):
        return "__ansible_vault" in value or any(map(_has_vault, value.values()))
    return any(map(_has_vault, value)) if isinstance(value, list) else isinstance(value, Vaulted)


def _unlocked(draft: Draft, value: Any, place: Place) -> Any:
    """The value, with all that the Vault's password opens in it."""
    sealed = value.get("__ansible_vault") if isinstance(value, dict) else None
    if (sealed := value.text if isinstance(value, Vaulted) else sealed) is not None:
        if (text := unlocked_text(draft, str(sealed), place)) == sealed:
            return value
        draft.vaulted.add(text)
        return text
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            value[key] = _unlocked(draft, value[key], place)
    return value


def unlocked_text(draft: Draft, text: str, place: Place) -> str:
    """The text decrypted, if Ansible Vault encrypted it and there is a password."""
    if not text.startswith(HEADER):
        return text
    draft.vault_password = draft.vault_password or vault_password()
    if draft.vault_password is None:
        return text
    return decrypt(text, draft.vault_password, place).decode(errors="replace")


def _password(draft: Draft, layer: Layer, value: Any, place: Place) -> Any:
    """Ansible would render a template here, and sending it as written could lock the account."""
    if is_template(value):
        if found := _FROM_ENV.fullmatch(value):
            return layer.parse("password", {"env": found[1]}, place)
        if found := JUST_A_VAR.fullmatch(value):
            draft.secret_vars.add(found[1])
            return FromVar(found[1])
        if "}}" in value.partition("{{")[2]:
            draft.warn(place, "a password that is a template is left out. Set fleet_password.")
            return None
    return layer.parse("password", value, place)


def _read_connection(draft: Draft, layer: Layer, written: Map) -> None:
    for name, key in _SETTINGS.items():
        if name in layer.vars:
            place = written.place_of(name)
            value = layer.parse("port" if key == SHELL_PORT else key, layer.vars[name], place)
            layer.put(key, value, place)
    if (shell := layer.vars.get("ansible_shell_type")) in ("powershell", "cmd"):
        layer.put("shell", shell, written.place_of("ansible_shell_type"))
    if (method := layer.vars.get("ansible_become_method", "sudo")) not in _SUDO:
        place = written.place_of("ansible_become_method")
        draft.warn(place, f"fleet becomes another user only through sudo, and not {method!r}.")
        layer.put("become", False, place)
    if connection := layer.vars.get("ansible_connection"):
        place, kind = written.place_of("ansible_connection"), str(connection).rpartition(".")[2]
        protocol = "rdp" if kind in ("winrm", "psrp") else "ssh"
        layer.put(DEFAULT_PROTOCOL, protocol, place)
        if protocol == "rdp" and not written.keys() & {"fleet_protocol", "fleet_winrm"}:
            message = "fleet reaches this host by RDP. Set fleet_winrm=true to add WinRM"
            draft.warn(place, f"{message}, or set fleet_protocol to choose.")
        elif protocol == "ssh" and kind not in _SSH and "fleet_protocol" not in written:
            message = f"fleet has no {kind} connection, and uses ssh instead."
            draft.warn(place, f"{message} Set fleet_protocol to choose.")
    read_ssh_arguments(draft, layer, written)


def _vars_files(folder: Path, known: dict[str, Any]) -> Iterator[tuple[str, Path]]:
    """Ansible takes the first of NAME, NAME.yml, NAME.yaml and NAME.json. NAME may be a folder."""
    if not folder.is_dir():
        return
    present = {path.name for path in folder.iterdir()}
    for name in known:
        spellings = (name + suffix for suffix in ("", *_SUFFIXES))
        if found := next((each for each in spellings if each in present), None):
            path = folder / found
            for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
                hidden = file.name.startswith(".") or file.name.endswith("~")
                if file == path or (
                    file.is_file() and file.suffix in ("", *_SUFFIXES) and not hidden
                ):
                    yield name, file


def _file_layers(draft: Draft, path: Path, folder: Path, what: str) -> list[Layer]:
    stored, place = read_text(path, warn=draft.warn), Place(str(path))
    if (text := unlocked_text(draft, stored, place)).startswith(HEADER):
        draft.warn(place, f"a file encrypted with Ansible Vault is left out. {HOW_TO_UNLOCK}")
        return []
    written = parse_yaml(text, str(path), tags=TAGS)
    if text != stored:
        draft.vaulted.update(texts_in(written))
    return [vars_layer(draft, written, place, folder, what)]
