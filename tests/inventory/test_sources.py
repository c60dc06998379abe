import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from fleet.inventory.loading import load_inventory
from fleet.inventory.schema import inventory_schema

PLUGIN = """
import ipaddress, tomllib
from fleet.inventory.sources import InventorySource
from fleet.protocols import TransportSpec

def from_toml(name, folder):
    return tomllib.loads((folder / name).read_text())

def from_rack(size, folder):
    address = ipaddress.ip_address("192.0.2.0")
    return {f"r{n}": {"address": address + n, "vars": {"x": "{{ y }}"}} for n in range(size)}

toml = InventorySource(name="toml", hosts=from_toml, suffixes=(".toml",))
rack = InventorySource(name="rack", hosts=from_rack)
echo = InventorySource(name="echo", hosts=lambda settings, folder: settings)
kvm = TransportSpec(name="kvm", module="x", kind="desktop", port=7000, schemes=("kvm+tls",))
serial = TransportSpec(name="serial", module="x", kind="shell", port=7001)
"""
ENTRY_POINTS = """
[fleet.inventories]
toml = racks:toml
rack = racks:rack
echo = racks:echo
broken = racks:missing
[fleet.transports]
kvm = racks:kvm
serial = racks:serial
"""
# A process of its own, because a registry keeps what it has loaded.
LOAD = """
import json, sys
from fleet.errors import FleetError
from fleet.inventory.loading import load_inventory
try:
    hosts = load_inventory(sys.argv[2:]).hosts
    print(json.dumps({name: eval(sys.argv[1]) for name, host in hosts.items()}))
except FleetError as error:
    print(json.dumps(f"{error.message} {error.hint}"))
"""


@pytest.fixture
def python(tmp_path, write):
    """Run a program with the plugin installed, and give the JSON that it prints."""
    write("site/racks.py", PLUGIN)
    write("site/racks-1.dist-info/METADATA", "Name: racks\nVersion: 1\n")
    write("site/racks-1.dist-info/entry_points.txt", ENTRY_POINTS)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    return lambda *arguments: json.loads(
        subprocess.check_output([sys.executable, "-c", *arguments], cwd=tmp_path, env=environment)
    )


def test_a_plugins_transport_by_name_scheme_or_port(python, write):
    write("a.yaml", "hosts: {a: {protocol: KVM}, b: 'serial://b', c: {port: 7000}}")
    shown = "host.endpoint.protocol, host.endpoint.port, host.has_desktop, bool(host.ssh)"
    assert python(LOAD, shown, "a.yaml", "vnc://v,kvm+tls://d:1") == {
        "a": ["kvm", 7000, True, False],
        "b": ["serial", 7001, False, True],
        "c": ["kvm", 7000, True, False],
        "v": ["vnc", 5900, True, False],
        "d:1": ["kvm", 1, True, False],
    }


def test_a_plugins_source_by_name_or_suffix(python, write):
    write("d/more.toml", '[t]\nurl = "ssh://t"')
    write(
        "d/a.yaml",
        "defaults: {protocol: vnc}\nsources: [{rack: 2, group: g}]\nhosts: {r1: {port: 9}}",
    )
    assert python(LOAD, "host.endpoint.place, host.groups, host.vars", "d") == {
        "r0": ["192.0.2.0:5900", ["g"], {"x": "{{ y }}"}],
        "r1": ["192.0.2.1:9", ["g"], {"x": "{{ y }}"}],
        "t": ["t:22", [], {}],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hosts: [a]", "to vnc, rdp, ssh, kvm or serial"),
        ("hosts: {a: {protocol: seral}}", "winrm+https, kvm, serial. Did you mean 'serial'"),
        ("hosts: {a: 'serial://a', b: {url: 'vnc://b', via: a}}", "no SSH to tunnel through"),
        ("sources:\n- toml: gone", "a.yaml:2 (source toml): failed with FileNotFoundError"),
        ("sources:\n- echo: 5", "a.yaml:2 (source echo): must return hosts by name"),
        ("sources:\n- echo: {h: {port: x}}", "a.yaml:2 (source echo): 'port' on host h"),
        ("sources:\n- {rack: 1, encoding: x}", "unknown setting 'encoding' on the source rack"),
        ("sources:\n- broken: 1", "a.yaml:2: unknown source 'broken'"),
    ],
)
@pytest.mark.slow
def test_errors_name_the_plugin(python, write, text, message):
    write("a.yaml", text)
    assert message in python(LOAD, "name", "a.yaml")


def test_the_schema_has_the_plugins(python):
    schema = python(
        "import json, fleet.inventory.schema as s; print(json.dumps(s.inventory_schema()))"
    )
    document = {"sources": [{"rack": 2, "group": "g"}], "defaults": {"protocol": "KVM+tls"}}
    jsonschema.validate(document, schema)
    for key, value in document.items():
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({key: value}, inventory_schema())


def test_built_in_names_do_not_search_for_plugins(python, write):
    write("h.csv", "name,port\nh,22")
    write("a.yaml", "sources: [{csv: h.csv}]\nhosts: [rdp://r]")
    samples = Path(__file__).parents[2] / "inventories"
    slow = "any(module in sys.modules for module in ('importlib.metadata', 'racks', 'chardet'))"
    loaded = python(
        LOAD, slow, "a.yaml", "vnc://v:1", samples / "servers.yaml", samples / "ansible"
    )
    assert set(loaded.values()) == {False}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_unicode_inventory_loads_no_slow_library(python, tmp_path, encoding):
    (tmp_path / "a.yaml").write_text("hosts: {büro: 'vnc://b'}", encoding)
    slow = "any(module in sys.modules for module in ('chardet', 'csv', 'hashlib', 'subprocess'))"
    assert set(python(LOAD, slow, "a.yaml").values()) == {False}


def test_a_named_file_takes_the_defaults_and_the_group(tmp_path, write):
    write("d/lists/h.csv", "name,user\na,ann\nb,")
    write("d/old.ini", "c")
    write(
        "d/a.yaml",
        """
        hosts: {a: {user: boss}}
        defaults: {protocol: rdp, user: svc}
        sources: [{csv: lists/h.csv, group: g}, {ini: old.ini}]
        """,
    )
    inventory = load_inventory(["d/a.yaml", "vnc://other"], tmp_path)
    found = [(h.name, h.endpoint.protocol, h.endpoint.user) for h in inventory.hosts.values()]
    assert found == [
        ("a", "rdp", "boss"),
        ("b", "rdp", "svc"),
        ("c", "rdp", "svc"),
        ("other", "vnc", None),
    ]
    assert inventory.groups == {"g": ("a", "b")}


def test_a_file_that_is_not_unicode_warns_until_its_encoding_is_given(load, write):
    write("h.csv", "url,owner\nvnc://h,Иван", "cp1251")
    [warning] = load("sources: [{csv: h.csv}]").warnings
    assert warning.startswith("h.csv: is not Unicode, so it was read as Windows-1252")
    inventory = load("sources: [{csv: h.csv, encoding: windows-1251}]")
    assert (inventory.hosts["h"].vars, inventory.warnings) == ({"owner": "Иван"}, [])


def test_an_ansible_group_may_be_called_sources(load):
    assert load("sources: {hosts: {h: }}").groups == {"sources": ("h",)}


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ("h.csv", "pool.yaml:1: 'sources' must be a list"),
        ("[{cvs: h.csv}]", "unknown source 'cvs'"),
        ("[{group: g}]", "names no source"),
        ("[{csv: gone.csv}]", "pool.yaml:1: there is no file 'gone.csv'"),
        ("[{csv: [h.csv]}]", "must be the name of a file"),
        ("[{csv: h.csv, groups: g}]", "Did you mean 'group'"),
        ("[{csv: h.csv, group: [g]}]", "must be one name"),
        ("[{csv: h.csv, encoding: klingon}]", "h.csv: the encoding 'klingon' is unknown"),
        ("[{yaml: pool.yaml}]", "pool.yaml is in the inventory already"),
    ],
)
def test_refusals(refusal, write, sources, message):
    write("h.csv", "url\nvnc://h")
    assert message in refusal(f"sources: {sources}")
