from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from fleet.documents.fields import Duration, Text, parse_duration
from fleet.documents.text import Place
from fleet.documents.validation import validate
from fleet.documents.yaml import parse_yaml
from fleet.errors import FleetError
from fleet.inventory.references import SecretSetting


class Condition(BaseModel, extra="forbid"):
    text: Text
    region: tuple[int, int] | None = None


class Step(BaseModel, extra="forbid"):
    keys: Text
    timeout: Duration = 30
    action: Literal["click", "double"] = "click"
    retries: int = Field(0, ge=0)
    expect: Literal["screen-stable"] | Condition | None = None
    any: dict[str, Condition] = {}
    each: list[Condition] = []
    source: Text | list[Text] = Field("", alias="from")
    secret: SecretSetting | None = None


def step(text):
    return validate(Step, parse_yaml(text, "p"), place=None, what="step 1")


@pytest.mark.parametrize("text", ["007", "3", "1.5", "1.10", "true", "no"])
def test_text_is_a_plain_str_as_written(text):
    keys = step(f"keys: {text}").keys
    assert (keys, type(keys)) == (text, str)
    jsonschema.validate(parse_yaml(f"keys: {text}", "p"), Step.model_json_schema())


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("2", 2), ("0.50", 0.5), ("500ms", 0.5), ("30s", 30), ("5m", 300), ("2h", 7200)],
)
def test_durations(text, seconds):
    assert step(f"{{keys: a, timeout: {text}}}").timeout == parse_duration(text) == seconds
    jsonschema.validate(parse_yaml(f"{{keys: a, timeout: {text}}}", "p"), Step.model_json_schema())


@pytest.mark.parametrize(
    "value", ["-1", -1, "nan", float("inf"), float("nan"), "5 days", "", True, 10**400]
)
def test_what_is_no_duration(value):
    with pytest.raises(FleetError, match="not a duration"):
        parse_duration(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kees: a", "p:1: unknown setting 'kees' on step 1. Did you mean 'keys'?"),
        ("retries: 1", "p:1: step 1 needs 'keys'."),
        ("keys: a\nfrm: b", "p:2: unknown setting 'frm' on step 1. Did you mean 'from'?"),
        (
            "keys: a\nexpect:\n  txt: b",
            "p:3: unknown setting 'txt' in 'expect' on step 1. Did you mean 'text'?",
        ),
        ("keys: a\nexpect: {}", "p:2: 'expect' on step 1 needs 'text'."),
        (
            "keys: a\nany:\n  ok: {text: a, regoin: 1}",
            "p:3: unknown setting 'regoin' in 'any.ok' on step 1. Did you mean 'region'?",
        ),
        (
            "keys: a\neach:\n- text: a\n- text: [b]",
            "p:4: 'text' in entry 2 of 'each' on step 1 must be text. Put it in quotes.",
        ),
        ("keys:", "p:1: 'keys' on step 1 must be text, but is empty."),
        ("keys: a\nretries: -1", "p:2: 'retries' on step 1 must be at least 0."),
        ("keys: a\nretries: x", "p:2: 'retries' on step 1 must be a whole number."),
        ("keys: a\nfrom:", "p:2: 'from' on step 1 must be text or a list, but is empty."),
        (
            "keys: a\naction: duble",
            "p:2: 'action' on step 1 must be 'click' or 'double'. Did you mean 'double'?",
        ),
        ("[a]", "p:1: step 1 must be a mapping of names to values."),
    ],
)
def test_errors_say_what_and_where(text, message):
    with pytest.raises(FleetError) as raised:
        step(text)
    assert raised.value.message == message


@pytest.mark.parametrize(
    "setting",
    [
        "secret: {hunter2}",
        "secret: [hunter2]",
        "secret:hunter2",
        "retries: hunter2",
        "action: hunter2",
    ],
)
def test_errors_never_quote_a_value(setting):
    with pytest.raises(FleetError) as raised:
        step(f"{{keys: a, {setting}}}")
    assert "hunter2" not in raised.value.message + raised.value.hint


def test_plain_data_is_placed_by_the_caller():
    with pytest.raises(FleetError, match=r"^p:7: step 1 needs"):
        validate(Step, {}, place=Place("p", 7), what="step 1")
    with pytest.raises(FleetError, match=r"^step 1 needs"):
        validate(Step, {}, place=None, what="step 1")
