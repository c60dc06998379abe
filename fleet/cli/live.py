"""What `fleet check --live` does for one playbook, and prints."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

from fleet.api import Fleet
from fleet.cli import output
from fleet.inventory.inventory import Inventory
from fleet.limb.caller import Caller
from fleet.playbook.live import Finding, LiveCheck, LookFindings, check_live
from fleet.playbook.prepare import prepare
from fleet.playbook.request import PlayRequest
from fleet.report.differences import few_names
from fleet.report.folding import gist
from fleet.wording import counted


def look_for_targets(
    playbook: str,
    inventory: Inventory,
    values: Mapping[str, Any],
    limit: str | None,
    *,
    logon: bool,
) -> LiveCheck:
    async def work() -> LiveCheck:
        async with Fleet(inventory, caller=Caller(surface="cli")) as fleet:
            request = PlayRequest(playbook, limit, values)
            play = await prepare(request, fleet.caller, inventory, fleet.paths)
            return await check_live(fleet.engine, fleet.caller, play.plan, play.hosts, logon=logon)

    return asyncio.run(work())


def as_json(check: LiveCheck) -> dict[str, Any]:
    looks = [
        {
            "id": look.id,
            "size": look.size,
            "members": list(look.hosts),
            "targets": [{**each._asdict(), "hosts": hosts} for each, hosts in _gathered(look)],
        }
        for look in check.looks
    ]
    unseen = {name: each.model_dump(mode="json") for name, each in check.unseen.items()}
    return {"ok": check.ok, "looks": looks, "unseen": unseen}


def show(check: LiveCheck) -> None:
    for look in check.looks:
        size, names = "x".join(map(str, look.size)), few_names(list(look.hosts))
        output.say(f"\nLook {look.id}, {size}, {counted(len(look.hosts), 'host')}: {names}")
        for each, hosts in _gathered(look):
            where = f" on {few_names(hosts)}" if len(hosts) < len(look.hosts) else ""
            detail = f": {each.detail}" if each.detail else ""
            result = each.result if each.ok else each.result.upper()
            output.say(f"  {result:<11}  {output.one_line(each.step)}{where}{detail}")
    by_cause: dict[object, list[str]] = {}
    for name, problem in check.unseen.items():
        by_cause.setdefault(gist(name, problem), []).append(name)
    for hosts in by_cause.values():
        problem = check.unseen[hosts[0]]
        output.say(f"\nNot seen: {few_names(hosts)}\n  {problem.code}: {problem.message}")
        output.say(f"  {problem.hint}")
    if not (check.looks or check.unseen):
        output.say("It has no target on a screen before its first action, so none was looked for.")


def _gathered(look: LookFindings) -> list[tuple[Finding, list[str]]]:
    """Hosts with one result for a step go together, even if each had its own text to find."""
    found: dict[tuple[int, str, str], tuple[Finding, list[str]]] = {}
    for host, findings in look.hosts.items():
        for at, each in enumerate(findings):
            found.setdefault((at, each.place, each.result), (each, []))[1].append(host)
    return [found[key] for key in sorted(found)]
