"""Reads an agent's playbook within its policy, and runs it in a task that outlasts the call."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import anyio

from fleet.actions.paths import Paths
from fleet.api import Fleet, Group
from fleet.errors import Code, FleetError
from fleet.faults import as_fleet_error
from fleet.limb.handle import LimbHandle
from fleet.playbook.model import Playbook
from fleet.playbook.parse import load_playbook, parse_playbook
from fleet.results import HostResult, RunResult
from fleet.scheduler.run import Run
from fleet.serve.mcp.deskvnc import Lines
from fleet.serve.mcp.policy import AgentPolicy

# JSON is YAML, but for these characters, which YAML refuses or reads as line breaks.
_NOT_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def read_plan(
    steps: Sequence[Any],
    interrupts: Sequence[Any],
    playbook: str | None,
    paths: Paths,
    policy: AgentPolicy,
) -> Playbook:
    """Parse a list of steps, a playbook's text or the path of one, and check it."""
    if playbook is None:
        # One step on each line, so that an error's line number is the step's number.
        lines = ",\n".join(json.dumps(step, ensure_ascii=False) for step in steps)
        handlers = json.dumps(interrupts, ensure_ascii=False)
        text = f'{{"name": "dvv_plan", "steps": [{lines}], "interrupts": {handlers}}}'
        text = _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        parsed = parse_playbook(text, "steps", paths)
    elif "\n" in playbook or playbook.startswith(("{", "steps:")):
        parsed = parse_playbook(playbook, "playbook", paths)
    else:
        parsed = load_playbook(playbook, paths)
    _refuse_privileges(parsed, policy)
    return parsed


def _refuse_privileges(playbook: Playbook, policy: AgentPolicy) -> None:
    """Refuse what an agent may not do, before any step of the playbook has run."""
    hint = "Call dvv_plan again without it."
    for step in playbook.every_step():
        body = step.fields.get(step.verb)
        settings = {**step.fields, **(body if isinstance(body, dict) else {})}
        # `ui` also takes a secret as its value, and `run` as its input.
        references = (isinstance(settings.get(name), dict) for name in ("value", "stdin"))
        if settings.keys() & {"secret", "become_password"} or any(references):
            refusal = "an agent cannot use a secret"
        elif settings.get("fence", True) is not True:
            refusal = "an agent cannot turn off the fence"
        elif not policy.allows_action(step.verb):
            refusal = f"`{step.verb}` is a plugin's action, and no --allow-action names it"
        else:
            continue
        raise FleetError(Code.POLICY_DENIED, f"{step.place}: {refusal}", hint)
    # An interrupt that matches renews the seen frame, and "gone" would match almost any screen.
    for interrupt in playbook.interrupts:
        if any(leaf.text_gone or leaf.image_gone for leaf in interrupt.seen.leaves()):
            refusal = "an agent's interrupt must be `seen` by something that is there"
            raise FleetError(Code.POLICY_DENIED, f"{interrupt.place}: {refusal}", hint)


class RunningPlan:
    """A playbook that is running for an agent.

    It has handles of its own, which start with the agent's seen frames. A frame that its conditions
    match counts as seen for its later steps, but never for the agent.
    """

    def __init__(
        self,
        fleet: Fleet,
        agent_handles: Sequence[LimbHandle],
        playbook: Playbook,
        group_id: str | None,
        values: Mapping[str, Any],
    ) -> None:
        self.group_id = group_id
        self.left_out: dict[str, HostResult] = {}
        """The members that it could not start on."""
        self.reads: dict[str, Lines] = {}
        self.run: Run | None = None
        self.result: RunResult | FleetError | None = None
        self.begun = anyio.Event()
        """Set once it has a run, or has ended without one."""
        self.ended = anyio.Event()
        self._stopped: str | None = None
        self._fleet = fleet
        self._agent_handles = {handle.host.name: handle for handle in agent_handles}
        self._group = Group(fleet, [handle.host for handle in agent_handles])
        for own, agents in zip(self._group.handles, agent_handles, strict=True):
            if agents.seen_frame:
                own.saw(agents.seen_frame)
        # The agent stops the plan and waits for its end before it leaves.
        self._task = asyncio.create_task(self._play(playbook, values), name="fleet-plan")

    def is_driving(self, name: str) -> bool:
        return self.result is None and name in self._agent_handles

    def stop(self, reason: str) -> None:
        self._stopped = reason
        if self.run and self.result is None:
            self.run.stop(reason)

    async def _play(self, playbook: Playbook, values: Mapping[str, Any]) -> None:
        play, limit = self._fleet.play, self.group_id or self._group.members[0]
        try:
            self.result = await play(playbook, limit=limit, vars=values, on_start=self._began)
        except Exception as error:
            self.result = as_fleet_error(error)
        finally:
            await self._group.close()
            if self._stopped:
                for handle in self._agent_handles.values():
                    handle.release_lease()
            self.begun.set()
            self.ended.set()

    def _began(self, run: Run) -> None:
        self.run = run
        if self._stopped:
            run.stop(self._stopped)
        self.begun.set()
