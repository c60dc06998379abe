"""How a document says where a secret is kept."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Any, cast

from fleet.documents.fields import TEXT_SCHEMA, Checked
from fleet.documents.values import as_written
from fleet.errors import did_you_mean
from fleet.inventory.host import SecretRef

_SOURCES = ("env", "file", "keyring", "command")

SECRET_SCHEMA: dict[str, Any] = {
    "anyOf": [
        TEXT_SCHEMA,
        {
            "type": "object",
            "properties": dict.fromkeys(_SOURCES, TEXT_SCHEMA),
            "additionalProperties": False,
            "minProperties": 1,
            "maxProperties": 1,
        },
    ]
}


def check_secret_setting(value: Any) -> str | dict[str, str]:
    """Raises a ValueError that quotes nothing, since any part of `value` may be the secret."""
    if isinstance(value, str | int | float):
        return as_written(value)
    suggestion = ""
    if isinstance(value, dict) and len(value) == 1:
        [(source, name)] = value.items()
        if source not in _SOURCES:
            suggestion = did_you_mean(str(source), _SOURCES)
        elif isinstance(name, str | int | float) and name != "" and "\0" not in str(name):
            return {source: as_written(name)}
    raise ValueError(
        "must be {env: NAME}, {file: PATH}, {keyring: NAME}, {command: COMMAND} or quoted text."
        + suggestion
    )


SecretSetting = Annotated[str | dict[str, str], Checked(check_secret_setting, SECRET_SCHEMA)]
"""A literal, or a mapping of one source to a name."""


def to_ref(setting: SecretSetting, folder: Path) -> SecretRef:
    """`folder` is that of the file in which the setting was written."""
    if isinstance(setting, str):
        return SecretRef("literal", setting)
    [(source, name)] = setting.items()
    if source == "file":
        return SecretRef("file", str(path_from(folder, name)))
    if source == "command":
        return SecretRef("command", name, folder.absolute())
    return SecretRef(cast(Any, source), name)


def path_from(folder: Path, written: str) -> Path:
    """The absolute path that a file in `folder` means."""
    # `Path.expanduser` raises for an unknown user. This leaves ~name as it is, like a shell.
    return (folder / os.path.expanduser(written)).absolute()  # noqa: PTH111
