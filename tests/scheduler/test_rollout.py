import pytest

from fleet.results import Status
from fleet.scheduler.rollout import Rollout

HOSTS = [f"h{n}" for n in range(25)]


@pytest.mark.parametrize(
    ("batches", "sizes"),
    [((), [25]), ((1, "10%", "100%"), [1, 3, 21]), ((2, 10), [2, 10, 10, 3]), (("1%",), [1] * 25)],
)
def test_batch_sizes(batches, sizes):
    assert [len(batch) for batch in Rollout(HOSTS, batches).batches] == sizes


@pytest.mark.parametrize(("budget", "stops_at"), [(0, 1), (2, 3), ("10%", 3), ("20%", 6)])
def test_a_run_stops_when_failures_exceed_the_budget(budget, stops_at):
    rollout = Rollout(HOSTS, (), budget)
    for host in HOSTS[-5:]:
        rollout.finish(host, Status.YIELDED)
    for count, host in enumerate(HOSTS[:stops_at], 1):
        rollout.finish(host, [Status.FAILED, Status.UNREACHABLE, Status.UNKNOWN][count % 3])
        assert bool(rollout.stopped) == (count == stops_at)


def test_a_host_that_skipped_a_barrier_holds_up_nobody():
    rollout = Rollout(["a", "b", "c"])
    rollout.arrive("a", (1, 2))
    rollout.arrive("b", (1, 5))
    assert rollout.is_held("a")
    rollout.finish("c", Status.FAILED)
    assert (rollout.is_held("a"), rollout.is_held("b")) == (False, True)
    rollout.arrive("a", (1, 5))
    assert rollout.held == 0
