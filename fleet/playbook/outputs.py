"""What a playbook reports of each item or host: its `outputs`, and the item's own cells."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fleet.documents.table import names_a_secret
from fleet.documents.templates import render, to_text
from fleet.errors import FleetError
from fleet.playbook.failures import WITHHELD, HostFailed
from fleet.playbook.model import Playbook
from fleet.playbook.parse import placed
from fleet.playbook.plan import Plan
from fleet.redact import MASK, scrub, scrub_data
from fleet.results import Problem, Status


def outputs_of(
    playbook: Playbook, values: Mapping[str, Any]
) -> tuple[dict[str, Any], HostFailed | None]:
    """The outputs, scrubbed. One that cannot be filled in is None, and gives the failure."""
    outputs: dict[str, Any] = {}
    failure = None
    for output in playbook.outputs:
        try:
            with placed(output.place):
                outputs[output.name] = scrub_data(render(output.value, values))
        except FleetError as error:
            secret = WITHHELD in error.message
            outputs[output.name] = MASK if secret else None
            if not (secret or failure):
                failure = HostFailed(Status.FAILED, Problem.of(error))
    return outputs, failure


def cells_of(plan: Plan) -> dict[str, dict[str, str]]:
    """Each row's cells, to stand beside its outputs. With no outputs, the journal keeps none."""
    return {
        key: {
            str(column): MASK if names_a_secret(str(column)) else scrub(to_text(cell))
            for column, cell in item.items()
        }
        for key, item in (plan.items or {}).items()
        if plan.playbook.outputs and isinstance(item, dict)
    }
