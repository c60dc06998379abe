from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.documents.table import load_table, parse_table
from fleet.errors import FleetError

ROWS = [{"id": "007", "who": "Ann"}, {"id": "1.10", "who": "Bo"}]


@pytest.mark.parametrize("expected", [(), ("id",)])
@pytest.mark.parametrize(
    "text",
    [
        "id,who\n007,Ann\n1.10,Bo",
        "id;who\n007;Ann\n1.10;Bo\n",
        "id\twho\n007\tAnn\n1.10\tBo\n",
        "sep=:\nid:who\n007:Ann\n1.10:Bo\n",
        "Assets\nid,who\n007,Ann\n1.10,Bo\n",
        "Assets, all sites;\n;\nid;who\n\n007;Ann\n;\n1.10;Bo\n;\n",
        '#TYPE Selected.Object\n"id","who"\n"007","Ann"\n"1.10","Bo"\n',
        " id ,who ,,\n007,Ann,,\n1.10,Bo,,\n",
        'id, who\n007, "Ann"\n1.10, Bo\n',
        ",id,who\n,007,Ann\n,1.10,Bo\n",
        "id,who\n007,Ann\nid,who\n1.10,Bo\n",
    ],
)
def test_the_same_rows_however_they_were_saved(text, expected):
    assert parse_table(text, "t", expected) == ROWS


def test_values_stay_exactly_as_written(tmp_path):
    (tmp_path / "t.csv").write_text('ID,note\n 1 ,"a, ""b""\nc"\n\n=2,\n', encoding="utf-16")
    rows = load_table(tmp_path / "t.csv", ["id"])
    assert rows == [{"id": " 1 ", "note": 'a, "b"\nc'}, {"id": "=2", "note": ""}]
    assert [row.place.line for row in rows] == [2, 5]


def test_a_single_column_is_never_split():
    rows = parse_table("People\nwho\nSmith, Ann\na;b\n-\n", "t", ["who"])
    assert [row["who"] for row in rows] == ["Smith, Ann", "a;b", "-"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,who,id\n1,2,3", "t:1: columns 1 and 3 are both named 'id'"),
        ("id,who\n1,a\n2,b,c", "t:3: the header has 2 columns, and this row has 3"),
        ("id,who\n1", "t:2: the header has 2 columns, and this row has 1"),
        ("id,,who\n1,2,3", "t:2: column 2 has a value but no name"),
        ('id,who\n1,"a\n2,b', "t:2: a quoted value is not closed"),
        ("ids,who\n1,a", "no column named 'id'. Did you mean 'ids'"),
        ("\n\n", "no header"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(FleetError, match=message):
        parse_table(text, "t", ["id"])


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(
    st.lists(st.sampled_from(["id", "a", "sep=", *',;\t|"\n '])).map("".join),
    st.sampled_from([(), ("id",)]),
)
def test_any_text_gives_even_rows_or_our_error(text, expected):
    with suppress(FleetError):
        assert len({tuple(row) for row in parse_table(text, "t", expected)}) <= 1
