"""Clients make several calls at once, and those of one agent share its leases."""

import asyncio
import threading

import pytest

from fleet.lab.inventory import write_inventory
from fleet.serve.mcp.tools import plan
from tests.serve.mcp.calls import at, in_process, presses
from tests.support.driving import dead_port
from tests.support.waiting import eventually

SLOWLY = {"text": "aaaaaaaa", "wpm": 120}


@pytest.fixture
async def dvv(inventory):
    async with in_process(inventory) as tools:
        await tools.open(hostId="desk")
        await tools.screen()
        yield tools


def keys(form):
    return "".join(e["keysym"] for e in form.events() if e["event"] == "key" and e["down"])


async def test_queued_input_is_not_cleared_by_a_picture_made_after_it(dvv, desktop):
    runs = dvv.fleet.engine.runs
    blocking = asyncio.create_task(dvv.key(keys="a", expect="disconnected", timeoutMs=600_000))
    await eventually(lambda: keys(desktop.form))
    queued = asyncio.create_task(dvv.code("click", **at(desktop.form.where, "blank")))
    await eventually(lambda: len(runs) == 2)
    desktop.form.tell("dialog")
    await dvv.wait(until="text", text="Later", timeoutMs=60_000)
    await dvv.screen()
    blocking.cancel()
    await asyncio.wait([blocking])
    assert await queued == "SCREEN_CHANGED"
    assert presses(desktop.form.events()) == []
    await dvv.click(**at(desktop.form.where, "later"))


async def test_a_limb_is_reported_closed_only_once_its_input_has_ended(dvv, desktop):
    typing = asyncio.create_task(dvv.type(**SLOWLY))
    await eventually(lambda: keys(desktop.form))
    await dvv.close()
    assert (dvv.fleet.engine.runs, len(dvv.fleet.engine.limbs)) == ({}, 0)
    assert (await typing)["characters"] == 8


async def test_a_plan_does_not_type_into_the_middle_of_an_earlier_call(dvv, desktop):
    typing = asyncio.create_task(dvv.type(**SLOWLY))
    await eventually(lambda: keys(desktop.form))
    await dvv.plan(steps=[{"key": "b"}])
    await typing
    await eventually(lambda: len(keys(desktop.form)) == 9)
    assert keys(desktop.form) == "aaaaaaaab"


async def test_of_two_plans_begun_at_once_on_a_limb_one_is_refused(dvv, monkeypatch):
    both, read_plan = threading.Barrier(2, timeout=60), plan.read_plan
    monkeypatch.setattr(plan, "read_plan", lambda *given: (both.wait(), read_plan(*given))[1])
    steps = [{"key": "a"}, {"wait": "10m"}]
    answers = await asyncio.gather(*(dvv.answer("plan", steps=steps, timeoutMs=0) for _ in "ab"))
    assert {each.get("code") for each in answers} == {None, "LEASE_NOT_HELD"}


async def test_an_open_that_fails_closes_nothing_that_another_is_opening(desktop, tmp_path):
    with dead_port() as dead, dead_port(silent=True) as silent:
        hosts = {"desk": desktop.settings, "dead": dead, "slow": {**silent, "connect_timeout": 600}}
        async with in_process(write_inventory(tmp_path / "three.yaml", hosts)) as other:
            slow = asyncio.create_task(other.group_open(hostIds=["desk", "slow"]))
            await eventually(lambda: other.fleet.engine.runs)
            await other.refusal("group_open", hostIds=["desk", "dead"], atomic=True)
            assert [limb["limbId"] for limb in (await other.limbs())["limbs"]] == ["desk", "slow"]
            slow.cancel()
            await asyncio.wait([slow])
            await eventually(lambda: len(other.fleet.engine.limbs) == 0)
