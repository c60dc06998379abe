from fleet.cluster.messages import Plea, Ruling, WardenState
from fleet.cluster.warden import rule


def test_a_machine_is_free_once_all_of_its_owners_tickets_are():
    state = WardenState()
    for ticket in "12":
        assert rule(state, Plea("take", "a", ticket, {"server": "run"}), 0) == Ruling()
    other = Plea("take", "b", "1", {"name": "other", "server": "other"})
    rule(state, Plea("free", "a", "1", {"server": "run"}), 0)
    assert rule(state, other, 0) == Ruling(blocked_by="a") and "name" not in state.holds
    rule(state, Plea("evict", "a"), 0)
    assert rule(state, other, 0) == Ruling() and state.accounts == {}
