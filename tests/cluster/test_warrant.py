import anyio
import pytest
from temporalio.service import RPCError, RPCStatusCode

from fleet import FleetError
from fleet.cluster.warrant import Warrant


@pytest.mark.parametrize("later", [(76, 0), (0, 76), (76, -500)])
async def test_it_lapses_on_either_clock_with_no_turn_of_the_loop(later):
    moment = (0, 0)
    warrant = Warrant(100, lambda: moment)

    async def slow_heartbeat(patience):
        nonlocal moment
        moment = (40, 40)

    with pytest.raises(FleetError):
        warrant.check()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(warrant.keep, slow_heartbeat)
        await warrant.granted.wait()
        moment = (74, 74)
        warrant.check()
        # It counts from when the heartbeat left, however late the answer was.
        moment = later
        with pytest.raises(FleetError) as refused:
            warrant.check()
        tasks.cancel_scope.cancel()
    assert refused.value.code == "LEASE_NOT_HELD"


async def test_it_ends_when_the_server_has_given_the_shard_up():
    warrant = Warrant(0.08, lambda: (0,))
    answers = [None, RPCStatusCode.UNAVAILABLE, None, RPCStatusCode.NOT_FOUND]

    async def heartbeat(patience):
        if status := answers.pop(0):
            raise RPCError("no", status, b"")

    await warrant.keep(heartbeat)
    assert answers == []
    with pytest.raises(FleetError):
        warrant.check()
