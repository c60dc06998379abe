"""A layer is the settings and vars written in one spot: defaults, a group, a host or a row."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fleet.documents.templates import check_template, is_template
from fleet.documents.text import Place, error_at, with_full_stop
from fleet.documents.validation import unknown_key
from fleet.documents.values import Flag, Map, as_mapping, plain, texts_in
from fleet.errors import FleetError
from fleet.inventory.locations import split_location
from fleet.inventory.routes import without_shell
from fleet.inventory.settings import HOST_KEYS, SETTINGS, SIDE_CHANNEL_SETTINGS, SIDE_CHANNELS

SECRET_SETTINGS = ("password", "passphrase", "become_password")
JUST_A_VAR = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def setting_name(key: str) -> str:
    """A side channel's settings have keys such as `ssh.port`, and are inherited one by one."""
    return key.rpartition(".")[2]


@dataclass(frozen=True)
class Template:
    """A value that differs from host to host."""

    source: Any
    place: Place = field(compare=False)
    folder: Path

    @cached_property
    def names(self) -> frozenset[str]:
        """The top-level names that it uses. Raises if its syntax is bad."""
        return frozenset(name for text in texts_in(self.source) for name in check_template(text))


class Deferred(Template):
    """An Ansible var that is a template. It may need Ansible's facts, so it is rendered lazily."""

    @property
    def alias_of(self) -> str | None:
        """The other var, if this is nothing but `{{ other }}`."""
        return found[1] if (found := JUST_A_VAR.fullmatch(self.source)) else None


@dataclass(frozen=True, slots=True)
class FromVar:
    """A secret that is the value of a var, which must then be hidden."""

    name: str


@dataclass(slots=True)
class Layer:
    place: Place
    folder: Path
    what: str
    """Such as "host fin-003", for errors."""
    templated: bool = True
    """False for exported data, in which braces are only text."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Each value is parsed already, or is a Template. None cancels an inherited value."""
    places: dict[str, Place] = field(default_factory=dict)
    vars: dict[str, Any] = field(default_factory=dict)

    def overridden_by(self, *layers: Layer) -> Layer:
        """A copy with the settings and vars of these layers too. The last to give one wins."""
        merged = Layer(self.place, self.folder, self.what, self.templated)
        for layer in (self, *layers):
            merged.settings |= layer.settings
            merged.places |= layer.places
            merged.vars |= layer.vars
        return merged

    def read(self, written: Map, other_keys: Iterable[str] = ()) -> None:
        """Take in a mapping of settings. `other_keys` are skipped, for the caller to read."""
        for key, value in written.items():
            if key not in other_keys:
                self.set(key, value, written.place_of(key), other_keys)

    def set(self, key: str, value: Any, place: Place, other_keys: Iterable[str] = ()) -> None:
        name = key if key in SETTINGS else key.strip().lower()
        if name in SETTINGS:
            self._set("", name, value, place)
        elif name in SIDE_CHANNELS:
            self._set_side_channel(name, value, place)
        elif name == "vars":
            self._set_vars(value, place)
        else:
            raise unknown_key(key, [*HOST_KEYS, *other_keys], place, f"on {self.what}")

    def store(self, key: str, value: Any, place: Place) -> None:
        if self.settings.get(key, value) != value:
            message = f"{key!r} on {self.what} is given twice, and differently"
            raise error_at(place, f"{message}: see also {self.places[key]}.", "Keep one of them.")
        self.put(key, value, place)

    def put(self, key: str, value: Any, place: Place) -> None:
        """Like `store`, but replaces an earlier value."""
        self.settings[key], self.places[key] = value, place

    def parse(self, key: str, value: Any, place: Place) -> Any:
        """The setting's value, or a Template for it."""
        name = setting_name(key)
        if value is None or (value == "" and name not in (*SECRET_SETTINGS, "allow")):
            return None
        if name == "ticket" and self.templated:
            try:
                value = without_shell(value)
            except ValueError as error:
                raise error_at(place, f"'ticket' on {self.what}: {error}.") from None
        literal_secret = name in SECRET_SETTINGS and not isinstance(value, dict)
        if not literal_secret and (template := self._template(value, place)):
            return template
        return read_setting(key, value, self.folder, place, self.what)

    def _set(self, prefix: str, name: str, value: Any, place: Place) -> None:
        if name == "allow" and value is None:
            message = f"'allow' on {self.what} is empty."
            raise error_at(place, message, "List capabilities, or write [] to permit none.")
        if name == "url" and not isinstance(value, str | None):
            raise error_at(place, f"'url' on {self.what} must be text, such as vnc://10.1.0.7:1.")
        if name in ("url", "address") and isinstance(value, str) and value.strip():
            for part, text in split_location(value).items():
                self.store(prefix + part, self.parse(prefix + part, text, place), place)
        elif name != "url":
            self.store(prefix + name, self.parse(prefix + name, value, place), place)

    def _set_side_channel(self, channel: str, value: Any, place: Place) -> None:
        what, prefix = f"{channel!r} on {self.what}", f"{channel}."
        if value is None or isinstance(value, bool | Flag):
            self.store(channel, bool(value), place)
            return
        self.store(channel, True, place)
        if isinstance(value, str):
            self._set(prefix, "url", value, place)
        elif isinstance(value, Map):
            for key, each in value.items():
                if key.lower() not in SIDE_CHANNEL_SETTINGS:
                    raise unknown_key(key, SIDE_CHANNEL_SETTINGS, value.place_of(key), f"in {what}")
                self._set(prefix, key.lower(), each, value.place_of(key))
        else:
            raise error_at(place, f"{what} must be a URL, settings, true or false.")
        if str(self.settings.get(prefix + "protocol") or channel).partition("+")[0] != channel:
            raise error_at(place, f"{what} must use the protocol {channel}.")

    def _set_vars(self, value: Any, place: Place) -> None:
        for name, each in as_mapping(value, place, f"'vars' on {self.what}").items():
            self.vars[name] = self._template(each, value.place_of(name)) or plain(each)

    def _template(self, value: Any, place: Place) -> Template | None:
        if not self.templated or not any(map(is_template, texts_in(value))):
            return None
        template = Template(plain(value), place, self.folder)
        try:
            _ = template.names  # Bad syntax is refused even if no host uses the value.
        except FleetError as error:
            raise error_at(place, error.message, error.hint) from None
        return template


def read_setting(key: str, value: Any, folder: Path, place: Place, what: str) -> Any:
    try:
        return SETTINGS[setting_name(key)].read(value, folder)
    except ValueError as error:
        raise error_at(place, with_full_stop(f"{key!r} on {what} {error}")) from None
