from fleet.cluster.messages import Plea, Ruling, WardenState
from fleet.cluster.warden import rule


def sign_in(state, kind, shard, ticket="1", now=0):
    return rule(state, Plea(kind, shard, shard + ticket, {"ann 0a1": shard + ticket}), now)


def test_sign_ins_go_one_at_a_time_except_for_a_while_after_one_succeeds():
    state = WardenState()
    assert sign_in(state, "enter", "a") == Ruling()
    assert sign_in(state, "enter", "b") == Ruling(blocked_by="a")
    sign_in(state, "accepted", "a")
    assert sign_in(state, "enter", "b", now=29) == Ruling(proven=True)
    assert sign_in(state, "enter", "c", now=31) == Ruling()
    assert sign_in(state, "enter", "d", now=31) == Ruling(blocked_by="c")


def test_a_refusal_told_twice_counts_once_and_a_lost_sign_in_counts():
    state = WardenState()
    sign_in(state, "refused", "a")
    sign_in(state, "refused", "a")
    assert sign_in(state, "enter", "b") == Ruling()
    rule(state, Plea("evict", "b"), 0)
    assert sign_in(state, "enter", "c") == Ruling(halted=True)


def test_a_machine_is_free_once_all_of_its_owners_tickets_are():
    state = WardenState()
    for ticket in "12":
        assert rule(state, Plea("take", "a", ticket, {"server": "run"}), 0) == Ruling()
    other = Plea("take", "b", "1", {"name": "other", "server": "other"})
    rule(state, Plea("free", "a", "1", {"server": "run"}), 0)
    assert rule(state, other, 0) == Ruling(blocked_by="a") and "name" not in state.holds
    rule(state, Plea("evict", "a"), 0)
    assert rule(state, other, 0) == Ruling() and state.refusals == {}
