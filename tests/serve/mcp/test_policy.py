"""What an agent can reach and learn, and how bad calls are answered. No machine is needed."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from fleet.errors import Code, FleetError
from fleet.inventory.loading import load_inventory
from fleet.serve.mcp.hints import explained
from fleet.serve.mcp.policy import AgentPolicy, policy_from_options
from fleet.serve.mcp.tools import TOOLS
from fleet.serve.mcp.workdir import agent_paths
from tests.serve.mcp.calls import in_process

ROOT = Path(__file__).parents[3]
INVENTORY = """
defaults:
  vars: {app: Ledger, adminPassword: hunter-two, note: from-the-file, db: {pin: "4711", port: 5}}
hosts:
  jump: {url: "ssh://ops@127.0.0.1:1", key: keys/jump, passphrase: {command: sh bin/vault.sh}}
groups:
  kiosks:
    hosts:
      lobby: {url: "vnc://127.0.0.1:1", password: {file: vnc.txt}, via: jump, allow: [look, run]}
"""


@pytest.fixture
def inventory(tmp_path):
    for name in ("vnc.txt", "keys/jump", "bin/vault.sh"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("from-the-file")
    (tmp_path / "inventory.yaml").write_text(INVENTORY)
    return tmp_path / "inventory.yaml"


async def test_the_limit_hides_other_hosts(inventory):
    async with in_process(inventory, limit="kiosks") as dvv:
        listed = await dvv.hosts()
        assert [(host["hostId"], host["allow"]) for host in listed["hosts"]] == [
            ("lobby", ["look"])
        ]
        assert not re.search("hunter|from-the-file|4711|vnc.txt", listed.text)
        assert await dvv.code("open", hostId="jump") == "POLICY_DENIED"
        assert await dvv.code("group_open", hostIds=["lobby", "jump"]) == "POLICY_DENIED"
        assert await dvv.code("group_open", pattern="jump") == "BAD_REQUEST"
        assert await dvv.code("open", hostId="vnc://127.0.0.1:1") == "BAD_REQUEST"
        assert len(dvv.fleet.engine.limbs) == 0


async def test_templates_get_no_var_that_may_be_a_credential(inventory):
    async with in_process(inventory) as dvv:
        seen = AgentPolicy().visible(dvv.fleet.inventory)
    assert seen.hosts["lobby"].vars == {"app": "Ledger", "db": {"port": 5}}


def paths_for(inventory, source, workdir=None):
    loaded = load_inventory([inventory])
    policy = policy_from_options(loaded, [str(source)], (), "lobby", workdir)
    return agent_paths(policy.workdir, {inventory.parent / "state", *policy.forbidden}, loaded)


@pytest.mark.parametrize(
    "path",
    [
        *("vnc.txt", "keys/jump", "bin/vault.sh", "state/x", "group_vars/a.yml", "../x"),
        *(".env", ".mcp.json", "app/.vscode/mcp.json", "inventory.yaml", "VNC.txt", "linked.yaml"),
    ],
)
def test_files_behind_credentials_are_out_of_reach(inventory, tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sites").mkdir()
    (tmp_path / "sites/a.yaml").symlink_to(tmp_path / "linked.yaml")
    paths = paths_for(inventory, "sites")
    assert paths.to_read("./bin/other.sh") == tmp_path / "bin/other.sh"
    for reach in (paths.to_read, replace(paths, base=tmp_path).to_read, paths.to_write):
        with pytest.raises(FleetError) as refusal:
            reach(path)
        assert refusal.value.code is Code.POLICY_DENIED


@pytest.mark.parametrize("path", ["lists/hosts.csv", "vault-password.txt"])
def test_an_inventorys_other_files_are_out_of_reach(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", "vault-password.txt")
    (tmp_path / "lists").mkdir()
    (tmp_path / "lists/hosts.csv").write_text("name,protocol,allow\nlobby,vnc,look\n")
    (inventory := tmp_path / "site.yaml").write_text("sources: [{csv: lists/hosts.csv}]")
    paths = paths_for(inventory, inventory)
    assert paths.to_read("lists/rows.csv") == tmp_path / "lists/rows.csv"
    for reach in (paths.to_read, paths.to_write):
        with pytest.raises(FleetError) as refusal:
            reach(path)
        assert refusal.value.code is Code.POLICY_DENIED


def test_the_root_folder_is_offered_only_if_named_and_never_the_environment(
    inventory, tmp_path, monkeypatch
):
    monkeypatch.chdir("/")
    named, notes = paths_for(inventory, inventory, Path("/")), tmp_path / "notes.txt"
    assert named.to_read(notes) == notes
    for paths, path in ((named, "/proc/self/environ"), (paths_for(inventory, inventory), notes)):
        with pytest.raises(FleetError, match="outside"):
            paths.to_read(path)


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("open", {}, "needs 'hostId'"),
        ("open", {"hostId": "loby"}, "Did you mean 'lobby'"),
        ("open", {"hostId": "lobby", "password": "x"}, "'password'"),
        ("screen", {}, "needs `limbId`"),
        ("screen", {"groupId": "group-1"}, "`member`"),
        ("screen", {"limbId": "lobby", "scale": 0}, "'scale'"),
        ("screen", {"limbId": "lobby", "form": "region"}, "`region`"),
        ("click", {"limbId": "lobby", "x": "left", "y": 1}, "'x'"),
        ("click", {"limbId": "lobby", "x": 1}, "both x and y"),
        ("click", {"limbId": "lobby", "x": 1, "y": 1, "fence": False}, "'fence'"),
        ("click", {"limbId": "lobby", "x": 1, "y": 1, "action": "drag"}, "toX"),
        ("type", {"limbId": "lobby", "text": "", "secret": "host.password"}, "'secret'"),
        ("key", {"limbId": "lobby", "keys": "a", "expect": {"txt": "x"}}, "'text'"),
        ("ui", {"limbId": "lobby", "op": "set_value", "value": {"secret": "x"}}, "'value'"),
        ("ui", {"limbId": "lobby", "op": "invoke"}, "needs a window"),
        ("wait", {"limbId": "lobby", "until": "text"}, "`text`"),
        ("files", {"limbId": "lobby", "action": "mkdir", "path": "x", "mode": 755}, '"755"'),
        ("group_run", {"groupId": "group-1", "action": "clik"}, "Did you mean 'click'"),
        ("plan", {"run": "last"}, "no plan"),
    ],
)
async def test_bad_arguments_are_refusals(inventory, tool, arguments, said):
    async with in_process(inventory) as dvv:
        refused = await dvv.refusal(tool, **arguments)
    assert refused["code"] == "BAD_REQUEST"
    assert said in refused["message"]


@pytest.mark.parametrize("code", Code)
def test_every_hint_names_a_tool_that_exists(code):
    named = re.findall(r"dvv_\w+", explained(FleetError(code, "why"), "dvv_click")["hint"])
    assert named
    assert set(named) <= set(TOOLS)


async def test_tools_are_described_and_annotated(inventory):
    async with in_process(inventory) as dvv:
        tools = {tool.name: tool for tool in (await dvv.client.list_tools()).tools}
    for tool in tools.values():
        assert tool.description
    for name in ("dvv_screen", "dvv_group_screen", "dvv_read"):
        assert tools[name].annotations.read_only_hint
    assert not tools["dvv_group_run"].annotations.read_only_hint
    assert tools["dvv_click"].annotations.destructive_hint
    assert not tools["dvv_open"].annotations.destructive_hint
    assert not tools["dvv_open"].annotations.read_only_hint


def test_the_manual_has_every_tool_and_argument_and_the_examples_no_others():
    manual = (ROOT / "docs/reference/mcp.md").read_text()
    for name, tool in TOOLS.items():
        for word in (name, *(field.alias for field in tool.model_fields.values())):
            assert f"`{word}`" in manual
    skill = (ROOT / "examples/skills/fleet/SKILL.md").read_text()
    assert set(re.findall(r"dvv_\w+", manual + skill)) == set(TOOLS)
