"""`fleet check --live`: whether a playbook's first targets are on the screens now.

The first targets are those up to the first step that may lead to another screen. Filling in a form
does not. Nothing is sent, and no lease is taken unless a logon was asked for.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import anyio

from fleet.actions import Action, Click, Read, Type, Wait, searching
from fleet.actions.conditions.condition import Condition
from fleet.actions.forms.base import FormAction
from fleet.actions.forms.finding import find_controls
from fleet.actions.perform import status_of
from fleet.actions.searching import CannotTell, Search
from fleet.actions.targets.settings import Targeting
from fleet.actions.waiting import settled
from fleet.errors import Code, FleetError
from fleet.inventory.host import Capability, Host
from fleet.limb.caller import Caller
from fleet.limb.context import ActionContext
from fleet.limb.expected import expected_on
from fleet.limb.step import StepContext
from fleet.playbook.model import Step, flattened
from fleet.playbook.plan import Plan
from fleet.redact import scrub
from fleet.results import Problem, Status
from fleet.scheduler.engine import Engine
from fleet.scheduler.fanout import DEFAULT_CONCURRENCY
from fleet.screen import Frame
from fleet.vision.controls.control import KINDS
from fleet.vision.differences import Expected
from fleet.vision.looks import sort_looks

_TIMEOUT_SECONDS = 30.0
_SETTLE_SECONDS, _LOGON_SETTLE_SECONDS = 0.2, 2.0


class Finding(NamedTuple):
    """What became of one target on one host."""

    place: str
    step: str
    result: str
    """`found`, `not found` or `ambiguous`. `not showing` if the step would seek it, or skip it."""
    detail: str = ""

    @property
    def ok(self) -> bool:
        return self.result in ("found", "not showing")


class LookFindings(NamedTuple):
    id: str
    size: tuple[int, int]
    hosts: dict[str, list[Finding]]


@dataclass
class LiveCheck:
    looks: list[LookFindings] = field(default_factory=list)
    """The largest first."""
    unseen: dict[str, Problem] = field(default_factory=dict)
    """The hosts that could not be looked at."""

    @property
    def ok(self) -> bool:
        findings = (each for look in self.looks for own in look.hosts.values() for each in own)
        return not self.unseen and all(each.ok for each in findings)


async def check_live(
    engine: Engine, caller: Caller, plan: Plan, hosts: Sequence[Host], *, logon: bool
) -> LiveCheck:
    check, limit = LiveCheck(), anyio.Semaphore(DEFAULT_CONCURRENCY)
    seen: dict[str, tuple[Frame, Expected, list[Finding]]] = {}

    async def visit(host: Host) -> None:
        async with limit, engine.limbs.using(host, caller) as handle:
            step = StepContext("", engine.journal, engine.gate, host=plan.settings_for(host))
            context, problem = ActionContext(handle, step, "check", "live", _TIMEOUT_SECONDS), None
            status = Status.OK
            try:
                if targets := list(first_targets(plan, host)):
                    frame = await _look(context, logon=logon)
                    findings = [await _find(context, frame, *each) for each in targets]
                    expected = expected_on(context.host, frame, context.limb.desktop)
                    seen[host.name] = frame, expected, findings
            except FleetError as error:
                problem = check.unseen[host.name] = Problem.of(error)
                status = status_of(error)
            finally:
                engine.journal.put(context.end(problem, status))

    async with anyio.create_task_group() as tasks:
        for host in hosts:
            if host.has_desktop:
                tasks.start_soon(visit, host)
    frames = {host.name: seen[host.name][0] for host in hosts if host.name in seen}
    looks = await sort_looks(frames, {name: each[1] for name, each in seen.items()})
    check.looks = [
        LookFindings(look.id, look.frame.size, {name: seen[name][2] for name in look.members})
        for look in reversed(looks)
    ]
    check.unseen = {
        host.name: check.unseen[host.name] for host in hosts if host.name in check.unseen
    }
    return check


def first_targets(plan: Plan, host: Host) -> Iterator[tuple[Step, Action]]:
    """With the first item's values. A step that has a `when` is passed over, unless it acts."""
    playbook, certain = plan.playbook, {id(step): it for step, it in plan.render_steps(host)}
    for step in flattened([*playbook.setup, *playbook.steps]):
        if (action := certain.get(id(step))) is None:
            if step.may_change_machine:
                return
            continue
        if _has_target(action):
            yield step, action
        stays = isinstance(action, FormAction) or (isinstance(action, Click) and action.field)
        stays = stays or (isinstance(action, Type) and "\n" not in (action.text or ""))
        if action.changes_machine and not stays:
            return


def _has_target(action: Action) -> bool:
    if isinstance(action, Wait):
        return action.duration is None and all(each.text or each.image for each in action.leaves())
    if isinstance(action, Click):
        return action.x is None
    return isinstance(action, FormAction | Read) and bool(action.field or action.anchors)


async def _look(context: ActionContext, *, logon: bool) -> Frame:
    context.require([Capability.LOOK])
    logs_on = context.host.endpoint.transport.opens_with_logon
    if logs_on and not logon:
        message = "looking would take a logon, which can displace the session's user"
        raise FleetError(Code.POLICY_DENIED, message, "Add --logon to allow that.")
    with context.limb.watched():
        await context.desktop()
        still = _LOGON_SETTLE_SECONDS if logs_on else _SETTLE_SECONDS
        return await settled(context, context.frame(), still)


async def _find(context: ActionContext, frame: Frame, step: Step, action: Action) -> Finding:
    assert isinstance(action, Targeting | Condition)
    finding = Finding(str(step.place), scrub(f"{action.verb} {action.detail()}"), "found")
    text = getattr(action, "field", None) or getattr(action, "text", None)
    index = action.index if isinstance(action, Targeting) else 0
    try:
        count = await _count(Search(context, frame, action), action)
        count = count or await _count(Search(context, frame, action, thorough=True), action)
    except CannotTell as error:
        if error.code is not Code.NOT_FOUND:
            return finding._replace(result="ambiguous", detail=error.message)
        count, text = 0, error.data["anchor"]
    if count > 1 and index is None:
        return finding._replace(result="ambiguous", detail=f"it has {count} matches")
    if -count <= (index or 0) < count:
        return finding
    if isinstance(action, Targeting) and (action.seek or action.optional):
        why = "the step would scroll to seek it" if action.seek else "it is optional"
        return finding._replace(result="not showing", detail=why)
    nearest, _ = await searching.nearest(context, frame, text, action.region)
    detail = f"it has only {count} matches" if count else nearest.removeprefix("; ")
    return finding._replace(result="not found", detail=scrub(detail))


async def _count(search: Search, action: Action) -> int:
    if isinstance(action, Wait):
        return sum([len(await replace(search, where=e).sightings(e)) for e in action.leaves()])
    if label := getattr(action, "field", None):
        return len(await find_controls(search, label, getattr(action, "kinds", KINDS)))
    if isinstance(action, Click) and (action.text or action.image):
        return len(await search.targets(action.text, action.image))
    return len(await search.nearest_things(to_read=isinstance(action, Read)))
