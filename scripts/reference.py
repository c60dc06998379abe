"""Writes docs/reference.md from the declarations. A test fails when it is out of date."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from inspect import cleandoc
from pathlib import Path

import click
from pydantic import BaseModel

from fleet.actions import ACTIONS, Action, Condition
from fleet.actions.model import field_docs
from fleet.cli import fleet
from fleet.errors import HINTS
from fleet.playbook import model
from fleet.playbook.parse import INTERNAL_KEYS, STRUCTURE

PAGE = Path(__file__).parents[1] / "docs/reference.md"

_INTRODUCTION = """\
# Reference

Generated from the code by `scripts/reference.py`. [Playbooks](playbooks.md) explains how the parts
fit together. Each action is also a command (`fleet click PATTERN ...`), whose options are its
settings, and a Python class (`fleet.Click`). Durations are seconds, or `500ms`, `30s`, `5m`, `2h`.
"""


def reference() -> str:
    return "\n".join(_sections())


def _sections() -> Iterator[str]:
    yield _INTRODUCTION
    yield "## Actions\n"
    for verb, action in ACTIONS.items():
        yield f"### `{verb}`\n\n{cleandoc(action.__doc__ or '')}\n"
        if action.short:
            names = ", ".join(action.short)
            yield f"Short form: `{verb}: {f'[{names}]' if len(action.short) > 1 else names}`.\n"
        yield from _settings(action, without=[*Action.model_fields, *INTERNAL_KEYS])
    yield "## What any step takes\n"
    yield from _settings(Action, model.Controls)
    yield "## Conditions\n\nFor `wait`, `expect` and an interrupt's `seen`.\n"
    yield from _settings(Condition)
    yield "## Steps that give structure\n"
    for verb, structure in STRUCTURE.items():
        yield f"### `{verb}`\n\n{structure.__doc__}\n"
        yield from _settings(structure)
    yield "## A playbook's settings\n"
    yield from _settings(model.PlaybookSettings)
    parts = {
        "rollout": model.RolloutSettings,
        "items": model.ItemSource,
        "interrupts": model.InterruptSettings,
    }
    for name, part in parts.items():
        yield f"### `{name}`\n"
        yield from _settings(part)
    yield "## Commands\n\n`fleet COMMAND --help` explains each option.\n"
    yield _table(("Command", "Options", "What it does"), _commands(fleet, "fleet"))
    yield "## Error codes\n"
    yield _table(("Code", "What to do"), ((f"`{code}`", hint) for code, hint in HINTS.items()))


def _settings(*models: type[BaseModel], without: Iterable[str] = ()) -> Iterator[str]:
    rows = []
    for each in models:
        for name, text in field_docs(each).items():
            field = each.model_fields[name]
            if name in without:
                continue
            schema = each.model_json_schema()
            schema = schema["$defs"][each.__name__] if "$ref" in schema else schema
            forms = schema["properties"][field.alias or name]
            choices = [c for form in forms.get("anyOf", [forms]) for c in form.get("enum", ())]
            text += f" One of {', '.join(f'`{c}`' for c in choices)}." if choices else ""
            plain = field.is_required() or field.default_factory or field.default in (None, ())
            default = "" if plain else f"`{json.dumps(field.default).strip(chr(34))}`"
            rows.append((f"`{field.alias or name}`", default, text))
    if rows:
        yield _table(("Setting", "Default", "Meaning"), rows)


def _commands(group: click.Group, path: str) -> Iterator[tuple[str, str, str]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from _commands(command, f"{path} {name}")
        elif command and not (group is fleet and name in ACTIONS):
            usage = " ".join([path, name, *command.collect_usage_pieces(context)[1:]])
            options = [each for each in command.params if isinstance(each, click.Option)]
            flags = " ".join(f"`{each.opts[-1]}`" for each in options if not each.hidden)
            yield f"`{usage}`", flags, cleandoc(command.help or "").partition("\n")[0]


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in (header, *rows)]
    return (
        "\n".join(
            [f"| {lines[0]} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines[1:])]
        )
        + "\n"
    )


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
