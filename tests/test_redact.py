import json
import shlex

import pytest

from fleet import redact
from fleet.redact import MASK, Secret, printable, scrub, scrub_cut, scrub_data


@pytest.fixture(autouse=True)
def no_secrets_yet(monkeypatch):
    monkeypatch.setattr(redact, "_spellings", set())
    redact._pattern.cache_clear()
    yield
    redact._pattern.cache_clear()


@pytest.mark.parametrize(
    "spelt",
    [
        str,
        shlex.quote,
        json.dumps,
        lambda s: s.replace("'", "'\\''"),
        lambda s: s.replace("'", "''"),
    ],
)
def test_a_secret_is_masked_however_it_is_quoted(spelt):
    secret = Secret("it's-my pässword")
    assert "my p" not in scrub(f"echo {spelt(secret.reveal())} done") and repr(secret) == MASK


def test_a_short_secret_is_masked_only_as_a_word():
    Secret("ab")
    assert scrub("ab cabbage") == f"{MASK} cabbage"


def test_the_half_of_a_secret_at_a_cut_is_masked():
    Secret("hunter2hunter2")
    assert scrub_cut("it is hunter2h") == f"it is {MASK}"


def test_values_are_scrubbed_and_names_stay():
    Secret("stdout")
    assert scrub_data({"stdout": ["stdout", 1]}) == {"stdout": [MASK, 1]}


def test_escapes_are_spelt_out():
    assert printable("a\x1b[2J\r\nb\rc\u202e") == "a\\x1b[2J\nb\\rc\\u202e"
