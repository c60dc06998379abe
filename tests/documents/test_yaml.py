import pickle
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.documents.values import as_written, scalar
from fleet.documents.yaml import parse_yaml
from fleet.errors import FleetError


def value_of(text):
    return parse_yaml(f"key: {text}", "f.yaml")["key"]


@pytest.mark.parametrize(
    "text",
    [
        "007",
        "0123456",
        "1.10",
        "22:22",
        "2026-12-25",
        "1e3",
        "0x1F",
        "1_000",
        "+1",
        "-0",
        ".inf",
        "Null",
        "٣",
    ],
)
def test_scalars_that_would_change_stay_text(text):
    assert (value_of(text), type(value_of(text))) == (text, str)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3", 3),
        ("-1.5", -1.5),
        ("true", True),
        ("false", False),
        ("", None),
        ("~", None),
        ("null", None),
        ("'3'", "3"),
        ("!!str 3", "3"),
    ],
)
def test_scalars_that_print_back_are_typed(text, value):
    assert (value_of(text), type(value_of(text))) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "truth"),
    [("yes", True), ("no", False), ("Off", False), ("True", True), ("False", False)],
)
def test_flags_are_text_and_as_true_as_they_say(text, truth):
    value = pickle.loads(pickle.dumps(value_of(text)))
    assert (value, bool(value)) == (text, truth)
    assert value_of(f"'{text}'")


def test_keys_are_text():
    assert list(parse_yaml("{1: a, no: b, ~: c, 01: d}", "f")) == ["1", "no", "~", "01"]


def test_places_survive_merges_and_pickling():
    text = "base: &b\n  x: 1\n  y: 2\nuse:\n  y: 3\n  <<: *b\n  list:\n    - a\n    - b\n"
    use = pickle.loads(pickle.dumps(parse_yaml(text, "f")))["use"]
    assert use == {"x": 1, "y": 3, "list": ["a", "b"]}
    places = [use.place_of("x"), use.place_of("y"), use["list"].place_of(1)]
    assert list(map(str, places)) == ["f:2", "f:5", "f:9"]


def test_the_first_of_several_merges_wins():
    assert parse_yaml("- &a {x: 1}\n- &b {x: 2, y: 2}\n- {<<: [*a, *b]}", "f")[2] == {
        "x": 1,
        "y": 2,
    }


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "f:3: 'a' is given twice, on lines 1 and 3"),
        pytest.param(BOMB, "aliases expand", id="bomb"),
        pytest.param(CHAIN, "nested more than", id="deep through aliases"),
        pytest.param("[" * 100_000, "nest", id="deep"),
        pytest.param("[" * 70 + "]" * 70, "nested more than 64", id="just too deep"),
        ("a: &x [*x]", "alias"),
        ("a: 1\nb: {{ x }}", "f:2: a template needs quotes"),
        ("b: {{ x }}-{{ y }}", "a template needs quotes"),
        ("b: {% if x %}", "a template needs quotes"),
        ("b: {out: a/{{ x }}.png}", "a template needs quotes"),
        ("a:\n\tb: 1", "f:2: is indented with a tab"),
        ("a: 'open\nb: 2\n", "f:1: is not valid YAML"),
        ("a: 1\n---\nb: 2", "f:3: a second YAML document"),
        ("a: !!python/object/apply:os.getcwd []", "tag"),
        ("a: \x07", "U\\+0007"),
        ("a:\xa01\nb: 2", "f:1: has a no-break space"),
        ("<<: 3", "merges a mapping"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(FleetError, match=message):
        parse_yaml(text, "f")


@pytest.mark.parametrize(
    "password", ["*hunter2", "!hunter2", "&hunter2", "@hunter2", '"hunter2', "hunter2: x"]
)
def test_a_password_that_breaks_the_syntax_is_not_quoted(password):
    with pytest.raises(FleetError) as raised:
        value_of(password)
    assert "hunter2" not in raised.value.message


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text("0123456789.-+e_:", min_size=1))
def test_a_scalar_always_prints_back(text):
    assert as_written(scalar(text)) == text


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.text("ab:-[]{},&*!<|>'\"\\%?#\n \t1é"))
def test_any_text_gives_a_value_or_our_error(text):
    with suppress(FleetError):
        assert isinstance(parse_yaml(text, "f"), dict | list | str | int | float | None)
