import anyio
import pytest

from fleet.limb import time_limit
from fleet.limb.time_limit import TimeLimit

GRACE = 0.05


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    monkeypatch.setattr(time_limit, "GRACE_SECONDS", GRACE)


async def test_work_is_cancelled_only_after_the_deadline_and_its_grace():
    limit = TimeLimit(0.01)
    with limit.deadline_enforced():
        limit.allow_more(0.1)
        await anyio.sleep_forever()
    assert limit.remaining <= -0.9 * GRACE


@pytest.mark.parametrize("uses_up_timeout", [False, True])
async def test_paused_work_ends_and_the_deadline_then_holds_again(uses_up_timeout):
    limit, steps = TimeLimit(0.01), []
    deadline = limit.deadline
    with limit.deadline_enforced():
        with limit.deadline_paused(uses_up_timeout=uses_up_timeout):
            with limit.deadline_paused(uses_up_timeout=True):
                steps.append("inner")
            await anyio.sleep(4 * GRACE)
            steps.append("outer")
        await anyio.sleep_forever()
    assert steps == ["inner", "outer"]
    assert (limit.deadline == deadline) is uses_up_timeout


async def test_nothing_is_cancelled_after_the_block():
    limit = TimeLimit(0.01)
    with limit.deadline_enforced():
        pass
    await anyio.sleep(3 * GRACE)
    assert not limit.scope.cancel_called


async def test_a_pause_within_a_pause_extends_the_deadline_once():
    limit = TimeLimit(1.0)
    deadline = limit.deadline
    with limit.deadline_paused(), limit.deadline_paused():
        await anyio.sleep(GRACE)
    assert limit.deadline > deadline and limit.remaining <= 1.0


async def test_time_that_was_allowed_during_a_pause_is_not_added_again():
    limit = TimeLimit(1.0)
    with limit.deadline_paused():
        await anyio.sleep(GRACE)
        limit.allow_more(GRACE / 2)
    assert limit.remaining <= 1.0
