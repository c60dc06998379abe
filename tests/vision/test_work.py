import pytest

from fleet.vision.work import Memo


def test_the_least_recently_used_goes_first():
    memo = Memo(1, lambda _: 400_000)
    for key in "abac":
        memo.get(key, key.upper)
    assert [memo.peek(key) for key in "abc"] == ["A", None, "C"]


def test_a_failure_is_not_kept():
    memo = Memo(1, len)
    with pytest.raises(ZeroDivisionError):
        memo.get("a", lambda: 1 / 0)
    assert memo.get("a", lambda: "made") == "made"
