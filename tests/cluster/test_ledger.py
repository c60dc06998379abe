"""A run's decisions, under any order of reports, losses and new histories."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from fleet.cluster.ledger import Ledger
from fleet.cluster.messages import Closing, Note, Report, RunState
from fleet.results import Status

_STATE = TypeAdapter(RunState)


def ledger_of(count, *, concurrency=100, batches=(), items=()):
    hosts = [f"h{number}" for number in range(count)]
    sites = [("east", "west")[number % 2] for number in range(count)]
    state = RunState(
        hosts,
        sites,
        [None] * count,
        list(batches),
        None,
        list(items),
        concurrency,
        {},
        60,
        30,
        None,
    )
    return Ledger(state, "run")


def report(ledger, shard, *notes):
    number = ledger.state.shards[shard].reports + 1
    return ledger.report(Report(shard, "worker", number, list(notes), "[]", True))


def renewed(ledger):
    return Ledger(_STATE.validate_json(_STATE.dump_json(ledger.snapshot())), "run")


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 40), st.integers(1, 8), st.randoms(use_true_random=False))
def test_each_host_starts_once_and_passes_the_barrier_with_its_batch(count, concurrency, random):
    ledger = ledger_of(
        count, concurrency=concurrency, batches=[2, "50%"], items=map(str, range(30))
    )
    started, arrived, claimed, verdicts = [], set(), [], {}
    for turn in range(5_000):
        ledger.hand_out()
        verdicts |= {host: each.status for each in ledger.verdicts for host in each.hosts}
        ledger.verdicts.clear()
        if ledger.finished:
            break
        out = list(ledger.state.shards.items())
        # Late in the run the shards take turns, so that it ends whatever was drawn.
        name, shard = random.choice(out) if turn <= 60 else out[turn % len(out)]
        fate = random.randrange(12) if turn <= 60 else 0
        if fate == 11:
            ledger.close(Closing(name, "lost"))
        elif fate == 10:
            ledger = renewed(ledger)
        else:
            notes = []
            for host in shard.active:
                if host in arrived:
                    assert all(each in arrived or each in verdicts for each in started)
                    notes += [Note("claim", host), Note("end", host)]
                else:
                    notes.append(Note("arrive", host, (1, 0)))
            arrived.update(shard.active)
            reply = report(ledger, name, *notes)
            started += reply.started
            claimed += filter(None, reply.claims.values())
        assert sum(len(each.active) for each in ledger.state.shards.values()) <= concurrency

    assert ledger.finished and None not in ledger.state.statuses
    assert len(started) == len(set(started)) and len(claimed) == len(set(claimed))
    for host, status in zip(ledger.state.hosts, ledger.state.statuses, strict=True):
        assert (host in started) == (status in (Status.OK, Status.UNKNOWN))


def test_a_report_that_arrives_twice_counts_once():
    ledger = ledger_of(1, items="ab")
    [shard] = ledger.hand_out()
    report(ledger, shard)
    twice = Report(shard, "worker", 2, [Note("claim", "h0")], "[]", True)
    assert ledger.report(twice).claims == {"h0": "a"}
    ledger = renewed(ledger)
    assert ledger.report(twice).claims == {"h0": "a"}
    assert report(ledger, shard, Note("claim", "h0")).claims == {"h0": "b"}


def test_a_first_item_opens_the_next_batch_whatever_the_history():
    ledger = ledger_of(2, batches=[1], items="abc")
    [shard] = ledger.hand_out()
    report(ledger, shard)
    report(ledger, shard, Note("claim", "h0"))
    ledger = renewed(ledger)
    assert ledger.hand_out() == {}
    report(ledger, shard, Note("claim", "h0"))
    assert [each.waiting for each in renewed(ledger).hand_out().values()] == [["h1"]]


def test_a_spent_budget_opens_the_barrier_and_ends_the_items():
    state = replace(ledger_of(3, items="abc").state, sites=["east"] * 3, max_failures=0)
    ledger = Ledger(state, "run")
    [shard] = ledger.hand_out()
    report(ledger, shard)
    assert report(ledger, shard, Note("arrive", "h0", (0, 0))).held == ["h0"]
    reply = report(ledger, shard, Note("end", "h1", status=Status.FAILED), Note("claim", "h2"))
    assert (reply.held, reply.claims) == ([], {"h2": None}) and "max_failures" in reply.stopped


def test_a_started_host_is_handed_on_only_if_its_worker_says_it_is_untouched():
    ledger = Ledger(replace(ledger_of(2).state, sites=["east"] * 2), "run")
    [shard] = ledger.hand_out()
    assert report(ledger, shard).started == ["h0", "h1"]
    ledger.report(Report(shard, "worker", 2, [Note("untouched", "h1")], "[]", False))
    ledger.close(Closing(shard, "done"))
    assert [each.waiting for each in ledger.hand_out().values()] == [["h1"]]
    assert ledger.state.statuses == [Status.UNKNOWN, None]


def test_workers_that_keep_failing_end_the_sites_hosts():
    ledger = ledger_of(1)
    while shards := ledger.hand_out():
        ledger.close(Closing(*shards, "lost"))
    [verdict] = ledger.verdicts
    assert verdict.status is Status.UNREACHABLE and "keep failing" in verdict.error.message


def test_a_new_history_does_not_judge_a_batch_again():
    ledger = ledger_of(2, batches=[1], items="abc")
    [shard] = ledger.hand_out()
    report(ledger, shard)
    report(ledger, shard, Note("claim", "h0"))
    report(ledger, shard, Note("claim", "h0"))
    report(ledger, shard, Note("end", "h0", status=Status.FAILED))
    assert [each.waiting for each in renewed(ledger).hand_out().values()] == [["h1"]]


def test_a_shard_that_is_played_again_is_not_told_to_start_its_hosts_again():
    ledger = ledger_of(1)
    [shard] = ledger.hand_out()
    first = Report(shard, "worker", 1, [], "[]", True, "one")
    assert ledger.expects(first) and ledger.report(first).started == ["h0"]
    ledger = renewed(ledger)
    assert ledger.expects(first) and not ledger.expects(replace(first, play="two"))
