import pickle

import pytest
from pydantic import TypeAdapter

from fleet.errors import FleetError
from fleet.inventory.inventory import Inventory

POOL = """
    defaults: {protocol: ssh}
    hosts: [jump]
    groups:
      web: ["w[1:3]"]
      db: [d1, w3]
      site: {children: [web, db]}
      spare:
"""


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("all", "jump w1 w2 w3 d1"),
        ("d1, jump", "jump d1"),
        ("site,!db", "w1 w2"),
        ("!db,site", "w1 w2"),
        ("web,&db", "w3"),
        ("!site", "jump"),
        ("w?,!x*", "w1 w2 w3"),
        ("w[2:9]", "w2 w3"),
        ("WEB,spare", "w1 w2 w3"),
        ("ungrouped", "jump"),
    ],
)
def test_patterns(load, pattern, names):
    assert [host.name for host in load(POOL).select(pattern)] == names.split()


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("webb", "Did you mean 'web'"),
        ("web,nope", "'nope'"),
        ("all,!jmup", "Did you mean 'jump'"),
        ("x*", "no host or group"),
        ("spare", "matches no host"),
        ("web,!web", "matches no host"),
        ("w[3:1]", "backwards"),
        (" ,", "empty"),
        ("!", "no host or group"),
    ],
)
def test_a_pattern_that_misses_is_an_error(load, pattern, message):
    with pytest.raises(FleetError, match=message):
        load(POOL).select(pattern)


@pytest.mark.filterwarnings("error")
def test_an_inventory_crosses_processes_unchanged(load):
    inventory = load("""
        hosts:
          jump: {url: ssh://j, key: id, trust: {fingerprint: abc}}
          h:
            url: vnc://a:1
            via: jump
            ssh: true
            allow: [look]
            password: {command: x}
            vars: {enabled: no, deep: [{off: off}], text: "no"}
    """)
    adapter = TypeAdapter(Inventory)
    for copy in (
        pickle.loads(pickle.dumps(inventory)),
        adapter.validate_json(adapter.dump_json(inventory)),
        adapter.validate_python(adapter.dump_python(inventory, mode="json")),
    ):
        assert copy == inventory
        values = copy.select("h")[0].vars
        assert values == {"enabled": "no", "deep": [{"off": "off"}], "text": "no"}
        assert [bool(v) for v in (values["enabled"], values["deep"][0]["off"], values["text"])] == [
            False,
            False,
            True,
        ]
