import threading
from concurrent.futures import ThreadPoolExecutor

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


def test_a_result_larger_than_the_limit_is_kept_on_its_own():
    memo = Memo(1, len)
    memo.put("small", b"x")
    memo.put("large", bytes(2**21))
    assert memo.peek("small") is None and memo.peek("large")


def test_different_things_are_made_at_once_and_each_only_once():
    memo, both_begun, made = Memo(1, len), threading.Barrier(2, timeout=10), []

    def get(key):
        def make():
            made.append(key)
            both_begun.wait()
            return key.upper()

        return memo.get(key, make)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(get, "aabb")) == list("AABB")
    assert sorted(made) == ["a", "b"]
