import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fleet.documents.yaml import parse_yaml
from fleet.errors import FleetError
from fleet.inventory.loading import load_inventory
from fleet.inventory.schema import inventory_schema
from fleet.inventory.settings import HOST_KEYS

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "inventories"
SEEDED = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)


def test_the_default_source(tmp_path, write, monkeypatch):
    monkeypatch.delenv("FLEET_INVENTORY", raising=False)
    with pytest.raises(FleetError, match=r"no inventory\.yaml"):
        load_inventory(workdir=tmp_path)
    write("inventory.yaml", "hosts: [vnc://here]")
    assert list(load_inventory(workdir=tmp_path).hosts) == ["here"]
    monkeypatch.setenv("FLEET_INVENTORY", "vnc://env")
    assert list(load_inventory(workdir=tmp_path).hosts) == ["env"]
    assert list(load_inventory(["vnc://given"], tmp_path).hosts) == ["given"]


def test_a_list_of_urls():
    hosts = load_inventory(["vnc://h:1, rdp://a:p,w@d,rdp://b@d,ssh://n[1:2],", "vnc://h:1"]).hosts
    assert list(hosts) == ["h:5901", "d", "b@d", "n1", "n2"]
    assert hosts["d"].endpoint.password.value == "p,w"


@pytest.mark.parametrize(
    "source", ["missing.yaml", "", "a,b", "vnc://a,b", "ann:hunter2@h", "a\0b"]
)
def test_a_source_that_is_nothing(tmp_path, source):
    with pytest.raises(FleetError) as raised:
        load_inventory([source], tmp_path)
    assert "`inventory=` takes" in raised.value.hint
    assert "hunter2" not in raised.value.message


def test_defaults_stay_with_their_file_unless_it_has_no_hosts(tmp_path, write):
    write("d/a.yaml", "defaults: {user: a}\nhosts: [rdp://a]")
    write("d/b.yaml", "hosts: [rdp://b]")
    write("d/shared.yaml", "defaults: {domain: ALL}")
    hosts = load_inventory(["d"], tmp_path).hosts.values()
    assert [(h.endpoint.user, h.endpoint.domain) for h in hosts] == [("a", "ALL"), (None, "ALL")]


def test_a_folder_yields_only_inventories(tmp_path, write):
    write("d/hosts", "one")
    write("d/site/more.csv", "url\nvnc://two")
    for other in ("password", "README.md", ".hidden.yaml", "~$more.csv"):
        write(f"d/{other}", "hunter2")
    inventory = load_inventory(["d", "d/hosts"], tmp_path)
    assert list(inventory.hosts) == ["one", "two"]
    assert ["password: is left out" in each for each in inventory.warnings] == [True]


def test_a_later_source_that_moves_a_host_is_noticed(tmp_path, write):
    inventory = load_inventory(
        [write("a.yml", "hosts: {h: vnc://a}"), write("b.yml", "hosts: {h: vnc://b}")]
    )
    assert inventory.hosts["h"].endpoint.address == "b"
    assert "another address" in inventory.warnings[0]


@pytest.mark.parametrize(
    "text", ["hosts:\n  h: rdp://h", "rdp://h", "Host\tProtocol\nh\trdp", "full address:s:h"]
)
def test_a_file_without_a_telling_name(load, text):
    assert load(text, "h.txt").hosts["h"].endpoint.protocol == "rdp"


@pytest.mark.parametrize(
    ("name", "group", "size"),
    [
        ("vdi-pool.yaml", "finance", 200),
        ("kiosks.yaml", "kiosks", 10),
        ("servers.yaml", "servers", 14),
        ("exported", "finance", 2),
        ("ansible", "servers", 4),
    ],
)
def test_samples(name, group, size):
    inventory = load_inventory([SAMPLES / name])
    assert (len(inventory.select(group)), inventory.warnings) == (size, [])


@pytest.mark.parametrize("path", sorted(SAMPLES.rglob("*.yaml")), ids=lambda path: path.name)
@pytest.mark.slow
def test_the_schema_accepts_the_samples(path):
    jsonschema.validate(parse_yaml(path.read_text("utf-8"), path.name), inventory_schema())


@pytest.mark.parametrize(
    "host",
    [
        {"pasword": "x"},
        {"port": 0},
        {"protocol": "ica"},
        {"password": {"vault": "x"}},
        {"ssh": {"size": "800x600"}},
    ],
)
@pytest.mark.slow
def test_the_schema_refuses_what_the_loader_does(refusal, host):
    document = {"defaults": {"protocol": "vnc"}, "hosts": {"h": host}}
    assert "host h" in refusal(json.dumps(document))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, inventory_schema())


def test_loading_needs_neither_pydantic_nor_jinja():
    program = (
        "import sys; from fleet.inventory.loading import load_inventory as load;"
        "print(len(load(sys.argv[1:]).hosts), {'pydantic', 'jinja2'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, SAMPLES / "servers.yaml"]
    assert subprocess.check_output(command, text=True) == "15 set()\n"


def test_the_manual_has_every_setting():
    manual = (ROOT / "docs/reference/inventory.md").read_text(encoding="utf-8")
    assert [key for key in HOST_KEYS if f"`{key}`" not in manual] == []


WORDS = [
    "a",
    "b",
    "all",
    "",
    "vnc",
    "ssh://u:p@a:1",
    "a:0",
    "[::1]",
    "a[1:2]",
    "{{ host.port }}",
    "{{ a }}",
    "{{",
    "no",
    "~x",
    "\0",
    "²",
    "@",
    ":",
]
KEYS = [
    *HOST_KEYS,
    *WORDS,
    "hosts",
    "children",
    "env",
    "ca",
    "ansible_host",
    "ansible_port",
    "ansible_password",
    "ansible_connection",
    "ansible_shell_type",
    "fleet_ssh",
    "hostvars",
]
VALUES = st.recursive(
    st.sampled_from([*WORDS, None, True, 0, 22, 1.5]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2)
    ),
    max_leaves=5,
)
SHAPES = [
    lambda key, value: {"defaults": {"protocol": "vnc"}, "hosts": {"a": {key: value}, "b": None}},
    lambda key, value: {
        "defaults": {"protocol": "ssh"},
        "groups": {"g": {"hosts": ["a"], key: value}},
    },
    lambda key, value: {"hosts": {key: value}},
    lambda key, value: {"all": {"hosts": {"a": {key: value}}}},
    lambda key, value: {"all": {key: value}},
    lambda key, value: {"g": {"hosts": ["a"], key: value}, "_meta": {key: value}},
]


def assert_usable(inventory):
    assert all(0 < h.endpoint.port < 65536 and h.endpoint.address for h in inventory.hosts.values())


@SEEDED
@given(st.sampled_from(SHAPES), st.sampled_from(KEYS), VALUES)
def test_any_document_gives_hosts_or_our_error(load, shape, key, value):
    with suppress(FleetError):
        assert_usable(load(json.dumps(shape(key, value))))


@SEEDED
@given(
    st.sampled_from(
        [
            ("f.ini", ""),
            ("f.ini", "a "),
            ("f.csv", "url,port\n"),
            ("f.csv", "name,protocol\n"),
            ("f.rdp", "full address:s:"),
        ]
    ),
    st.lists(
        st.sampled_from(
            [*WORDS, *"\n\n ,=[]'\"#", "[a]", "[a:vars]", "[a:children]", "ansible_port=", "22"]
        ),
        max_size=10,
    ),
)
def test_any_text_gives_hosts_or_our_error(load, start, pieces):
    with suppress(FleetError):
        assert_usable(load(start[1] + "".join(pieces), start[0]))
