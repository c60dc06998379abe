import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.documents.template_values import Withheld
from fleet.documents.templates import (
    Raw,
    check_expression,
    check_template,
    environment,
    evaluate,
    render,
    render_text,
)
from fleet.documents.values import Flag
from fleet.errors import FleetError

CONTEXT = {
    "n": 2,
    "enabled": Flag("no"),
    "nothing": None,
    "row": {"items": [1, 2], "keys": "k", "note": "{{ n }}"},
    "gone": Withheld("it was scrubbed"),
    "partly": {"out": Withheld("it was scrubbed"), "code": 0},
}


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("{{ n }}", 2),
        ("{{ n }}{{ n }}", "22"),
        ("{{ '007' }}", "007"),
        ("{{ n }}\n", "2\n"),
        ("ls {{ n }}\r", "ls 2\r"),
        ("${#a} {{ n }} #}", "${#a} 2 #}"),
        ("is {{ n > 1 }} {{ 'x' ~ false }} {{ [true] | join }}", "is true xfalse true"),
        ("[{{ nothing }}] {{ enabled }} {{ row.items }}", "[] no [1, 2]"),
        ("{{ row.keys }}", "k"),
        ("{{ row.note }}", "{{ n }}"),
        ("{{ row.items | map('string') }}", ["1", "2"]),
        ("{{ absent | default(3) }}", 3),
        ("{{ partly.code }}", 0),
        ("{% for i in range(n) %}{{ loop.index }}{% endfor %}", "12"),
        ("{{ '%03d' | format(n) | replace('0', 'o') }}", "oo2"),
        ({"at": ["{{ n * 10 }}", 5]}, {"at": [20, 5]}),
    ],
)
def test_rendering(template, value):
    assert render(template, CONTEXT) == value


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [
                "{{ n }}",
                "{{row.items}}",
                "{{ enabled }}",
                "{{ nothing }}",
                "{{ true }}",
                "{{ gone }}",
                *"{}%# \r\n",
            ]
        ),
        max_size=5,
    )
)
def test_the_shortcut_for_plain_names_agrees_with_jinja(pieces):
    def outcome(text):
        try:
            return render_text(text, CONTEXT)
        except FleetError:
            return None

    text = "".join(pieces)
    assert outcome(text) == outcome("{{ '' }}" + text)


def test_render_text_is_always_text():
    assert [render_text(t, CONTEXT) for t in ("{{ n }}", "{{ n == 2 }}")] == ["2", "true"]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("n > 1", True),
        (" {{ n > 2 }} ", False),
        ("not enabled", True),
        ("enabled == false", True),
        ("enabled == 'no'", True),
        ("no", False),
        ("'off' | bool", False),
    ],
)
def test_expressions(expression, value):
    assert evaluate(expression, CONTEXT) is value


@pytest.mark.parametrize("expression", ["{{ n }} == 1", "n == '{{ n }}'", "n 1", "", "n }} x"])
def test_an_expression_that_would_mislead_is_refused(expression):
    with pytest.raises(FleetError):
        check_expression(expression)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ enabeld }}", "'enabeld' is not defined. Did you mean 'enabled'"),
        ("a {{ row.nte }}", "'nte' is not defined. Did you mean 'note'"),
        ("{{ {'a': [absent]} }}", "'absent' is not defined"),
        ("{{ row.values }}", "function"),
        ("{{ n.__class__ }}", "unsafe"),
        ("{{ row.items.append(3) }}", "unsafe"),
        ("{{ n / 0 }}", "division by zero"),
        ("{{ n | nope }}", "nope"),
        ("{{ n ", "end of template"),
        ("{{ 9 ** (9 ** 9) }}", "too large"),
        ("{{ 'a' * 10**10 }}", "too large"),
        ("{{ [[0] * 9999] * 9999 }}", "too large"),
        ("{{ 'a'.ljust(10**10) }}", "too large"),
        ("{{ 'a' | center(10**10) }}", "too large"),
        ("{{ '%9999999999d' % 1 }}", "too large"),
        ("{{ '{:9999999999}'.format(1) }}", "too large"),
        ("{{ range(10**9) }}", "Range too big"),
        (
            "{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
            "steps",
        ),
        pytest.param("{{" + "(" * 999 + "1" + ")" * 999 + "}}", "too deeply", id="deep"),
    ],
)
def test_errors(template, message):
    with pytest.raises(FleetError, match=message):
        render(template, CONTEXT)


@pytest.mark.parametrize(
    "use",
    ["gone", "gone is defined", "gone | default(1)", "partly.out == 1", "partly", "partly['out']"],
)
def test_any_use_of_a_withheld_value_gives_the_reason(use):
    with pytest.raises(FleetError, match="it was scrubbed"):
        evaluate(use, CONTEXT)


def test_checks_return_the_names_used():
    assert check_template("{{ a.b }}{% for x in c %}{{ x }}{{ range(2) }}{% endfor %}") == {
        "a",
        "c",
    }
    assert check_expression("a and not b.c") == {"a", "b"}


def test_an_overlay_can_tell_raw_values():
    overlay = environment().overlay(finalize=lambda v: v if isinstance(v, Raw) else f"<{v}>")
    assert overlay.from_string("{{ n }} {{ n | raw }} {{ 1 }}").render(n=2) == "<2> 2 <1>"


def test_plain_text_does_not_load_jinja():
    program = (
        "import sys; from fleet.documents.templates import render;"
        "print(render(['a {# b'], {}), 'jinja2' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True) == "['a {# b'] False\n"
    )


@pytest.mark.parametrize("link", [".b", "|string", "[0]"])
def test_a_long_chain_compiles_without_the_optimiser(link, monkeypatch):
    monkeypatch.setattr("jinja2.optimizer.Optimizer.visit", None)
    assert check_expression("a" + link * 60) == {"a"}
    assert check_template("x {{ -a" + link * 60 + " }}") == {"a"}
