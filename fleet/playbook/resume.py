"""Taking up a recorded run: what is left to do, and what must never be done again.

Before an action sends anything, its step is written to the journal, under its position in the
playbook. The row is replaced when the input is confirmed, and again when the step ends. So after a
crash or a stop, a step has not begun, has ended, or is at one of these stages:

- delivered: all its input arrived. It counts as done, and its `expect` is judged again.
- partly typed: a stop came between two keys. The rest is typed.
- to repeat: it may have been sent, but doing it again is harmless, as with `fill`.
- to judge: it may have been sent. It is done if its `expect` is now seen, and otherwise `unknown`.
- in doubt: it may have been sent, and nothing can tell. It is `unknown`.
- void: the row no longer counts. Nothing was sent after all, or the host has started over.

A resume (`resume=`) continues the same run. A host that was cut short goes through the playbook
from the top, and takes the recorded result of each step that has ended instead of performing it.
This rebuilds its registered values. Its next input is fenced against the frame that it saw last.
Positions mean the same steps only if the playbook, items and variables are unchanged, so digests of
those are compared first. `store/standing.py` says which hosts may go on.
"""

from __future__ import annotations

from collections.abc import Container, Mapping

from fleet.actions import ACTIONS
from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.host import Host
from fleet.limb.caller import Caller
from fleet.playbook.plan import Plan
from fleet.playbook.state import ResumeState
from fleet.results import Problem, Status
from fleet.scheduler.engine import Engine
from fleet.scheduler.run import Run
from fleet.store.history import KeptFrames
from fleet.store.job import Job
from fleet.store.recorded import RecordedHost, RecordedRun, RecordedStep, in_flight_result
from fleet.store.schema import INTERRUPTS, RECOVER, StepRow
from fleet.store.standing import Standing


def refuse_mismatch(recorded: RecordedRun, plan: Plan) -> None:
    row = recorded.row
    if row.kind != "play" or row.name != plan.playbook.name:
        raise bad_request(
            f"run {row.id} was of {row.name!r}, not of {plan.playbook.name!r}.",
            "`fleet runs` lists the runs.",
        )


def refuse_if_retried(recorded: RecordedRun, job: Job) -> None:
    later = max(recorded.retried.values(), default=None)
    if job.items and job.newest.row.id != recorded.row.id and recorded.hosts:
        later = job.newest.row.id
    if later:
        raise bad_request(
            f"run {recorded.row.id} was already taken up by run {later}, and would be repeated.",
            f"Name {later} instead.",
        )


def same_hosts(recorded: RecordedRun, plan: Plan, selected: list[Host]) -> list[Host]:
    """The hosts of the run to resume, in its order. Raises if it cannot be resumed."""
    run, candidates = recorded.row.id, {host.name: host for host in selected}
    if plan.digest(run) != recorded.row.digest:
        raise bad_request(
            f"the playbook, its includes, its items or `vars=` have changed since run {run}.",
            "Put them back to resume, or start the unfinished hosts over with `failed=`.",
        )
    if missing := [name for name in recorded.hosts if name not in candidates]:
        raise bad_request(
            f"run {run} has hosts that are not selected now: {', '.join(missing[:5])}.",
            "Resume with the inventory and `limit=` that it was started with.",
        )
    return [candidates[name] for name in recorded.hosts]


def same_run(engine: Engine, caller: Caller, hosts: list[Host], recorded: RecordedRun) -> Run:
    """A `Run` that continues the recorded one under its id."""
    row = recorded.row
    run = Run(
        engine, caller, hosts, kind=row.kind, name=row.name, pattern=row.pattern, run_id=row.id
    )
    run.row = run.row._replace(
        started=row.started, digest=row.digest, retry_of=row.retry_of, recovers=row.recovers
    )
    run.vars_digests = {name: host.row.vars_digest for name, host in recorded.hosts.items()}
    run.resumed = True
    return run


def restore(
    run: Run, recorded: RecordedRun, seen: KeptFrames, before: KeptFrames
) -> tuple[dict[str, ResumeState], list[str]]:
    """Copy final results into the run. Return the other hosts' states and the unclaimed items."""
    results, states = recorded.result, {}
    run.expect_items(list(recorded.items))
    run.items.update(results.items)
    run.items_done = {key for key, item in recorded.items.items() if item.host and item.result}
    unclaimed = [key for key, it in results.items.items() if it.host is None and it.entered == "no"]
    for name, host in recorded.hosts.items():
        standing = Standing(recorded, name, bool(recorded.row.recovers))
        if not standing.may_resume:
            run.ended[name] = host.result
        elif host.steps and host.row.vars_digest not in (None, run.vars_digests[name]):
            message = "its vars have changed since the run began, so its steps are not the same"
            hint = "Put them back, or start over with `fleet play --failed`."
            error = Problem.of(bad_request(message, hint))
            update = {"status": Status.FAILED, "error": error}
            run.ended[name] = host.result.model_copy(update=update)
            continue
        else:
            states[name] = _state_of(run, standing, seen, before)
        claim = recorded.claims.get(name)
        if claim and (name not in states or states[name].item is None):
            # Its host does not go on with it.
            if (result := results.items[claim.item]).entered == "no":
                run.item_moved(claim.item, None, None)
                unclaimed.insert(0, claim.item)
            else:
                run.item_moved(claim.item, name, result, claim.attempt)
    return states, unclaimed


def _state_of(run: Run, standing: Standing, seen: KeptFrames, before: KeptFrames) -> ResumeState:
    host, name, item = standing.host, standing.name, standing.item_to_finish
    goes_on = standing.was_cut_short
    starts_over = not goes_on and (standing.began_handlers or not standing.began_items)
    steps, unfinished = dict(host.steps), dict(host.unfinished)
    for key, parts in host.keys.items():
        on_its_way = parts.section not in (RECOVER, INTERRUPTS) and (
            parts.item is None or (item is not None and parts[:2] == (item.item, item.attempt))
        )
        if starts_over and parts.item is None:
            del steps[key]
            unfinished.pop(key, None)
            run.engine.journal.put(host.step_rows[key]._replace(stage="void"))
        elif key in unfinished and not (goes_on and on_its_way):
            del unfinished[key]
            run.engine.journal.put(host.step_rows[key]._replace(stage=None))
    if entry := host.in_flight:
        as_json = in_flight_result(entry.action).model_dump_json()
        run.engine.journal.put(StepRow(run.id, name, entry.step, 0, as_json, "[]", True, "void"))
    replay_steps(run, name, steps, unfinished)
    run.steps_written[name] = max((row.position for row in host.step_rows.values()), default=0) + 1
    left_mid_item = standing.recovers and standing.left_mid_item
    if not goes_on:
        return ResumeState(steps, left_mid_item=left_mid_item)
    frame, pointer = seen.get(name) or (_missing_frame_error(host), None)
    return ResumeState(
        steps,
        item.item if item else None,
        frame,
        pointer,
        unfinished,
        before[name][0] if name in before else None,
        item.attempt if item else "",
        standing.run.result.items[item.item].entered if item else "no",
        left_mid_item and item is None and not standing.began_handlers,
    )


def replay_steps(
    run: Run, host: str, steps: Mapping[str, RecordedStep], unfinished: Container[str]
) -> None:
    """Put the steps that had ended into the host's result."""
    for key, step in steps.items():
        if key not in unfinished:
            run.step_replayed(host, step.result)


def _missing_frame_error(host: RecordedHost) -> FleetError | None:
    actions = (ACTIONS.get(step.result.action) for step in host.steps.values())
    saw = any("generation" in step.result.data for step in host.steps.values())
    if not saw and not any(action and action.uses_screen for action in actions):
        return None
    return FleetError(
        Code.UNFENCED,
        "the screen as the run left it was not kept, so blind input cannot follow",
        "Start this host over with `fleet play --failed`.",
    )
