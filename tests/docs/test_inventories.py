"""Each sample inventory reaches real servers, once its addresses and SSH users are theirs."""

import re

import keyring

from fleet import Click, Fleet, Run
from fleet.inventory.loading import load_inventory
from fleet.inventory.sources import SOURCES
from fleet.lab.processes import LOOPBACK
from tests.docs.pages import runs
from tests.docs.reader import located, place
from tests.support import gateway
from tests.support.driving import presses
from tests.support.hops import HopServers
from tests.support.waiting import eventually
from tests.transport.rdp.published import Published
from tests.transport.rdp.scripted import Network, Peer

PASSWORD = "x7Lq-2vB"
POOL = "fin-[001:200].corp.example"


async def reach(inventory, desktops, shells=()):
    """A click arrives on each host's own desktop, and a command on each that has SSH."""
    async with Fleet(inventory) as fleet:
        for name, desktop in desktops.items():
            desktop.form.tell("reset")
            run = await fleet.do(name, Click(text="Owner", offset=(200, 0)))
            assert run.ok, run.hosts
            await eventually(lambda form=desktop.form: presses(form.events(), "button"))
        for name, sshd in dict(shells).items():
            run = await fleet.do(name, Run(command=f"touch ~/{name}"))
            assert run.ok, run.hosts
            assert (sshd.home / name).exists()


def tunnelled(sshd):
    return {int(port) for port in re.findall(r"target \S+ port (\d+)", sshd.server.log.read_text())}


def one_of_the_pool(server):
    return f"fin-[001:001].corp.example: {{{located(server)}"


@runs("README", inventory="# inventory.yaml")
async def test_the_first_inventory(reader, desktops, accounts, monkeypatch, inventory):
    monkeypatch.setenv("DESK_PASSWORD", PASSWORD)
    lobby, fin = desktops("tigervnc", password=PASSWORD), accounts("svc-fleet", password=PASSWORD)
    assert len(load_inventory([str(reader.save(inventory.text))]).select("desktops")) == 201
    changes = {"10.1.0.7:5901": place(lobby), f"{POOL}: {{": f"{one_of_the_pool(fin)}, "}
    path = reader.save_inventory(inventory.adapted(changes))
    await reach(path, {"lobby": lobby, "fin-001.corp.example": fin})


@runs("inventory", inventory="site-a:")
async def test_groups_and_a_bastion(reader, desktops, accounts, sshd, monkeypatch, inventory):
    monkeypatch.setenv("VDI_PASSWORD", PASSWORD)
    kiosk, fin = desktops("tigervnc", password=PASSWORD), accounts("svc-fleet", password=PASSWORD)
    as_written = load_inventory([str(reader.save(inventory.text, "as-written.yaml"))])
    assert len(as_written.select("site-a")) == 202
    changes = {
        "ops@jump.corp.example": f"{sshd.user}@{place(sshd)}",
        f"{POOL}:": f"{one_of_the_pool(fin)}}}",
        "10.1.0.7:5901": place(kiosk),
        "10.1.0.8": place(kiosk),
        "user: kiosk": f"user: {sshd.user}, port: {sshd.port}",
    }
    path = reader.save_inventory(inventory.adapted(changes))
    screens = {"lobby": kiosk, "gate": kiosk, "fin-001.corp.example": fin}
    await reach(path, screens, {"bastion": sshd, "gate": sshd})
    assert tunnelled(sshd) == {fin.port}


@runs("inventory", inventory="moscow.csv")
def test_a_named_source(reader, inventory):
    (reader.folder / "moscow.csv").write_text("Name;Owner\nm-1;Иван\n", encoding="cp1251")
    loaded = load_inventory([reader.save(inventory.text, "pool.yaml")])
    [host] = loaded.select("moscow")
    assert (host.endpoint.port, host.vars, loaded.warnings) == (3389, {"owner": "Иван"}, [])


@runs("extending", plugin="InventorySource(")
def test_a_source_from_a_plugin(reader, monkeypatch, plugin):
    exec(plugin.text, defined := {})
    monkeypatch.setitem(SOURCES._entries, "rack", defined["SOURCE"])
    hosts = load_inventory([reader.save("sources: [{rack: {size: 8}}]", "pool.yaml")]).hosts
    assert (len(hosts), hosts["rack-8"].endpoint.place) == (8, "10.2.0.8:5900")


@runs("ssh", inventory="bastion:")
async def test_a_side_channel_behind_a_bastion(reader, desktops, sshd, inventory):
    gate = desktops("tigervnc", password=None)
    changes = {
        "ops@jump.corp.example": f"{sshd.user}@{place(sshd)}",
        "10.1.0.8": place(gate),
        "user: kiosk": f"user: {sshd.user}, port: {sshd.port}",
    }
    await reach(reader.save_inventory(inventory.adapted(changes)), {"gate": gate}, {"gate": sshd})
    assert tunnelled(sshd) == {gate.port, sshd.port}


@runs("vnc", inventory="lab-mac:")
async def test_vnc_hosts(reader, desktops, sshd, monkeypatch, inventory):
    """A server with a VNC password stands for the Mac, and a function for the keyring."""
    monkeypatch.setenv("VNC_PASSWORD", PASSWORD)
    lobby, mac = desktops("tigervnc", password=PASSWORD), desktops("tigervnc")
    guest = desktops("tigervnc", password=None, layout="de")
    stored = {("fleet", "lab-mac"): mac.password}
    monkeypatch.setattr(keyring, "get_password", lambda *entry: stored[entry])
    text = inventory.adapted(
        {"127.0.0.1:5902": place(guest), "10.1.0.7:5901": place(lobby), "10.1.0.9": place(mac)}
    )
    text += f"  bastion: ssh://{sshd.user}@{place(sshd)}\n"
    await reach(reader.save_inventory(text), {"lobby": lobby, "lab-mac": mac, "guest": guest})
    assert tunnelled(sshd) == {guest.port}


@runs("rdp", inventory="load_balance_info")
async def test_a_brokered_pool(reader, desktops, monkeypatch, tmp_path, inventory):
    """No real server here reads a routing token, so a scripted one says what it was sent."""
    monkeypatch.setenv("VDI_PASSWORD", PASSWORD)

    def served_by(port, certificate):
        # A name for each, as a process reads an authority's file once.
        reader.folder.joinpath(f"{port}.pem").write_bytes(certificate.read_bytes())
        where = f"address: {LOOPBACK}\n    port: {port}"
        changes = {"address: broker.corp.example": where, "corp-root.pem": f"{port}.pem"}
        return reader.save_inventory(inventory.adapted(changes))

    network = Network(tmp_path)
    try:
        broker = await network.serve(Peer.show, "broker")
        async with Fleet(served_by(broker.port, tmp_path / "broker/cert.pem")) as fleet:
            assert (await fleet.open("fin-001")).opened.ok
        assert b"tsv://MS Terminal Services Plugin.1.Finance\r\n" in broker.peer.request
        assert broker.peer.credentials == ("CORP", "svc-fleet", PASSWORD.encode("utf-16-le"))
    finally:
        await network.close()
    fin = desktops("xrdp", password=PASSWORD)
    await reach(served_by(fin.port, fin.folder / "cert.pem"), {"fin-001": fin})


@runs("rdp", inventory="remote_app")
async def test_published_applications(reader, tmp_path, inventory):
    network, servers, changes = Network(tmp_path), {}, {}
    try:
        for name in ("apps", "apps2"):
            servers[name] = Published({"||till": (20, 30, 150, 140)})
            port = (await network.serve(servers[name], name)).port
            changes[f"{name}.corp.example"] = f"{LOOPBACK}:{port}"
        async with Fleet(reader.save_inventory(inventory.adapted(changes))) as fleet:
            assert (await fleet.open("all")).opened.ok
    finally:
        await network.close()
    assert [each.started for each in servers.values()] == [
        [("||till", "")],
        [("||till", "/lane 7")],
    ]


@runs("routes", inventory="gateway:")
async def test_a_gateway(reader, desktops, monkeypatch, tmp_path, inventory):
    monkeypatch.setenv("VDI_PASSWORD", gateway.PASSWORD)
    desk = desktops("xrdp", password=gateway.PASSWORD)
    with HopServers(tmp_path) as hops:
        stand_in = hops.gateway()
        stand_in.machines[LOOPBACK, 3389] = desk.port
        changes = {"desk1.corp.example": LOOPBACK, "https://gateway.example.com": stand_in.url}
        text = inventory.adapted(changes | {"svc-fleet": "gail"})
        await reach(reader.save_inventory(text), {"desk1": desk})
        assert set(stand_in.sign_ins) == {("CORP\\gail", True)}
