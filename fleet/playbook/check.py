"""`fleet check`: what is wrong with a playbook or an inventory, without touching a machine."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from fleet.actions import ACTIONS, Action, Click, Files, Screen, Type, Wait
from fleet.actions.paths import Paths
from fleet.documents.text import read_text
from fleet.documents.yaml import parse_yaml
from fleet.errors import FleetError, bad_request
from fleet.inventory.inventory import Inventory
from fleet.inventory.loading import load_inventory
from fleet.playbook.model import Playbook, PlaybookSettings, Step, flattened
from fleet.playbook.parse import parse_playbook, parse_steps, placed
from fleet.playbook.plan import Plan
from fleet.wording import counted

_ONLY_IN_PLAYBOOKS = PlaybookSettings.model_fields.keys() - {"hosts", "vars", "name"}


def check_file(
    name: str, paths: Paths, extra: Mapping[str, Any], inventory: Inventory | None
) -> tuple[str, list[str]]:
    """What the file is, and warnings about it. Raises for an error."""
    file = paths.to_read(name)
    if file.suffix.lower() in (".yaml", ".yml", ".json") and file.is_file():
        text = read_text(file)
        try:
            data = parse_yaml(text, name)
        except FleetError:
            data = None  # The inventory reader knows Ansible's tags, or gives the same error.
        if isinstance(data, list):
            steps = parse_steps(text, name, paths, file)
            return f"{counted(len(steps), 'step', commas=False)} to include", []
        if isinstance(data, dict) and _is_playbook(data):
            playbook = parse_playbook(text, name, paths, file)
            size = counted(len(list(playbook.every_step())), "step", commas=False)
            return f"a playbook of {size}", _warnings(Plan.of(playbook, extra, paths), inventory)
    loaded = load_inventory([name], paths.workdir)
    if not loaded.hosts:
        raise bad_request(f"{name}: it has neither hosts nor steps.")
    return f"an inventory of {counted(len(loaded.hosts), 'host', commas=False)}", loaded.warnings


def _is_playbook(data: dict[str, Any]) -> bool:
    if not _ONLY_IN_PLAYBOOKS.isdisjoint(data):
        return True
    return isinstance(data.get("hosts"), str) or isinstance(data.get("name"), str)


def _warnings(plan: Plan, inventory: Inventory | None) -> list[str]:
    playbook = plan.playbook
    warnings = [
        *_blind_inputs(playbook),
        *_shared_files(playbook),
        *_unproven_commits(playbook),
        *plan.warnings(),
    ]
    if inventory is None:
        # An inventory or -e may yet supply them.
        return warnings + [error.message for error in plan.unknown_names()]
    with placed(playbook.place):
        hosts = inventory.select(plan.pattern or "all")
    plan.validate(hosts)
    plan.refuse_unreadable(hosts)
    return warnings


def _blind_inputs(playbook: Playbook) -> Iterator[str]:
    """A warning for each blind input that follows a step whose effect nothing has checked."""
    unverified: Step | None = None
    for step in flattened([*playbook.setup, *playbook.steps]):
        if (action := ACTIONS.get(step.verb)) is None:
            continue
        body = step.fields[step.verb]
        settings = {*step.fields, *(body if isinstance(body, dict) else action.short)}
        finds_target = action.verifies_itself or not settings.isdisjoint(action.target_fields)
        if action.is_input and not finds_target and unverified:
            yield _blind_input(step, unverified)
        timed = isinstance(step.fixed, Action) and step.fixed.only_pauses
        checked = action.verifies_itself or step.has_expect or (action is Wait and not timed)
        if checked and not step.controls.ignore_errors:
            unverified = None
        elif action.is_input:
            unverified = step


def _blind_input(step: Step, earlier: Step) -> str:
    same_file = earlier.place.file == step.place.file
    where = f"on line {earlier.place.line}" if same_file else f"at {earlier.place}"
    remedy = "Give that step an `expect`."
    if (earlier.verb, step.verb) == (Click.verb, Type.verb):
        remedy = "Replace both with `fill: {field: LABEL, text: ...}`, which checks what it typed."
    return (
        f"{step.place}: `{step.verb}` is blind input after the `{earlier.verb}` {where}, "
        f"whose effect is not checked. {remedy}"
    )


def _unproven_commits(playbook: Playbook) -> Iterator[str]:
    for step in flattened(playbook.steps):
        action = ACTIONS.get(step.verb)
        if step.controls.commits and action and action.is_input and not step.has_expect:
            yield f"{step.place}: nothing shows that this step saved the item. Give it an `expect`."


def _shared_files(playbook: Playbook) -> list[str]:
    return [
        f"{step.place}: every host would write the same file. Put {{{{ host.name }}}} in its path."
        for step in playbook.every_step()
        if (isinstance(step.fixed, Screen) and (step.fixed.out or "").lower().endswith(".png"))
        or (isinstance(step.fixed, Files) and step.fixed.action == "get" and step.fixed.to)
    ]
