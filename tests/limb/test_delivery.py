"""What a failure means in each delivery state."""

import pytest

from fleet.errors import Code, FleetError
from fleet.limb.delivery import Delivery

UNKNOWN = Code.OUTCOME_UNKNOWN


def after(events):
    delivery = Delivery()
    for event in events.split():
        delivery.advance(event)
    return delivery


@pytest.mark.parametrize("events", ["", "confirm", "stall"])
def test_nothing_is_written_before_the_intent_is_recorded(events):
    delivery = after(events)
    with pytest.raises(FleetError, match="before its intent was written"):
        delivery.advance("write")
    assert not delivery.sent


@pytest.mark.parametrize(
    ("events", "on_timeout", "on_lost_link"),
    [
        ("record", Code.TIMEOUT, Code.LIMB_GONE),
        ("record stall", Code.TIMEOUT, Code.LIMB_GONE),
        ("record write", UNKNOWN, UNKNOWN),
        ("record write confirm", Code.TIMEOUT, UNKNOWN),
        ("record write confirm stall", UNKNOWN, UNKNOWN),
        ("record write confirm write", UNKNOWN, UNKNOWN),
    ],
)
def test_a_failure_is_unknown_when_it_hides_what_became_of_input(events, on_timeout, on_lost_link):
    for code, expected in ((Code.TIMEOUT, on_timeout), (Code.LIMB_GONE, on_lost_link)):
        assert after(events).verdict_on("click", FleetError(code, "no")).code is expected


def test_a_write_that_never_left_does_not_undo_an_earlier_one():
    delivery = after("record write confirm")
    count_as_unsent = delivery.checkpoint()
    delivery.advance("write")
    count_as_unsent()
    assert delivery.sent
    assert delivery.verdict_on("type", FleetError(Code.TIMEOUT, "late")).code is Code.TIMEOUT


def test_a_stop_spares_only_an_action_that_had_nothing_left_to_do_or_see():
    assert after("record").verdict_on_stop("key", expects=False).code is Code.STOPPED
    delivery = after("record write confirm")
    assert delivery.verdict_on_stop("key", expects=False).code is UNKNOWN
    delivery.complete = True
    assert delivery.verdict_on_stop("key", expects=False) is None
    assert delivery.verdict_on_stop("key", expects=True).code is UNKNOWN
