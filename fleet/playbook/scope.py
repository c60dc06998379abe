"""One host's template values, and its steps filled in with them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fleet.actions import Action, Condition
from fleet.actions.paths import Paths, safe_name
from fleet.documents.template_values import to_text
from fleet.documents.templates import evaluate, is_template, render
from fleet.documents.text import error_at
from fleet.documents.validation import validate
from fleet.documents.values import TRUTHS, Map, plain
from fleet.inventory.host import Host
from fleet.playbook.commands import Quoted, render_command
from fleet.playbook.measuring import check_measure
from fleet.playbook.model import Controls, Interrupt, Playbook, Step
from fleet.playbook.parse import build_action, placed

_ESCAPING = re.compile(r"^([/\\~]|[A-Za-z]:)|(^|[/\\])\.\.([/\\]|$)|\0")


class Scope:
    """Values come from the inventory, the playbook, the caller and steps. Later ones override."""

    def __init__(self, playbook: Playbook, host: Host, extra: Mapping[str, Any], paths: Paths):
        self._playbook = playbook
        self._host = host
        self._extra = extra
        self._paths = paths
        self.learned: dict[str, Any] = {}
        """Registered names, `item` and `each`."""
        self.given = self._given_values(host.template_values())

    @property
    def values(self) -> dict[str, Any]:
        return self.given | self.learned

    def holds(self, step: Step, expression: str) -> bool:
        with placed(step.place):
            value = evaluate(expression, self.values)
        return TRUTHS.get(value, bool(value)) if isinstance(value, str) else bool(value)

    def wants(self, step: Step) -> bool:
        return all(self.holds(step, each) for each in step.controls.when)

    def rendered(self, step: Step, value: Any) -> Any:
        with placed(step.place):
            return render(value, self.values)

    def retries(self, step: Step) -> int:
        return int(self._controls(step, "retries").retries)

    def ignores_errors(self, step: Step) -> bool:
        return self._controls(step, "ignore_errors").ignore_errors is True

    def _controls(self, step: Step, name: str) -> Controls:
        if not isinstance(written := getattr(step.controls, name), str):
            return step.controls
        filled = {name: self.rendered(step, written)}
        return validate(Controls, filled, place=step.place, what="this step")

    def loop_values(self, step: Step) -> list[Any]:
        values = self.rendered(step, step.controls.loop)
        if not isinstance(values, list):
            raise error_at(step.place, "`loop` must give a list.")
        return values

    def action(self, step: Step) -> Action:
        if isinstance(step.fixed, Action):
            return step.fixed
        fields = Map(step.place)
        with placed(step.place):
            for key, value in step.fields.items():
                filled = self._body(step, value) if key == step.verb else render(value, self.values)
                fields.put(key, filled, step.fields.place_of(key))
            action, body = build_action(step.verb, fields), fields[step.verb]
            if isinstance(body, dict) and isinstance(body.get("command"), Quoted):
                action = action.model_copy(update={"has_quoted_values": True})
            check_measure(step.controls.measure, action)
            return action.located(replace(self._paths, base=step.folder))

    def condition(self, interrupt: Interrupt) -> Condition:
        written = interrupt.seen.model_dump(exclude_none=True)
        with placed(interrupt.place):
            seen = validate(Condition, render(written, self.values), place=None, what="`seen`")
            return seen.with_images_located(replace(self._paths, base=self._playbook.folder))

    def _body(self, step: Step, body: Any) -> Any:
        """Fill in the verb's settings. In commands and output paths, values stay plain text."""
        values = self.values
        if not isinstance(body, dict):
            short = {"run": "command", "screen": "out", "type": "text", "term": "send"}
            if (key := short.get(step.verb)) and is_template(body):
                # Data must never turn a short form into a long one with settings of its own.
                return {key: self._field(step, key, body, values)}
            return render(body, values)
        return {key: self._field(step, key, value, values) for key, value in body.items()}

    def _field(self, step: Step, key: str, value: Any, values: dict[str, Any]) -> Any:
        if not is_template(value):
            return render(value, values)
        if (step.verb, key) == ("run", "command"):
            shell = self._host.ssh.shell if self._host.ssh else "posix"
            return render_command(value, values, shell)
        if (step.verb, key) == ("run", "stdin"):
            # Data must never become a reference, which could name a command on the controller.
            return None if (text := render(value, values)) is None else to_text(text)
        getting = step.verb == "files" and step.fields["files"].get("action") not in (
            "put",
            "rename",
        )
        if key == "out" or (key == "to" and getting):
            return render(value, self._path_values())
        return render(value, values)

    def _path_values(self) -> dict[str, Any]:
        host = self._host.template_values()
        host |= {key: safe_name(host[key]) for key in ("name", "address", "user") if host[key]}
        return {**self._given_values(host), **plain(self.learned, _kept_inside)}

    def _given_values(self, host: dict[str, Any]) -> dict[str, Any]:
        values = {**self._host.vars, **self._extra, "host": host}
        for name, value in (self._playbook.settings.vars or {}).items():
            if name not in self._extra:
                with placed(self._playbook.place):
                    values[name] = render(value, values)
        return values


def _kept_inside(value: Any) -> Any:
    """Make text from a machine or a table safe, so it cannot lead a path out of its folder."""
    return safe_name(value) if isinstance(value, str) and _ESCAPING.search(value) else value
