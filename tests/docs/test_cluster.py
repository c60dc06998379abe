"""The cluster page from top to bottom, with a real RDP desktop at each site."""

import json

from fleet.lab.credentials import write_sam
from fleet.lab.processes import LOOPBACK
from tests.docs.pages import Sample, runs
from tests.docs.reader import located
from tests.support.needs import need
from tests.support.waiting import until

PASSWORD = "x7Lq-2vB"


@runs(
    "cluster",
    inventory="site: pune",
    start="start-dev",
    resume="--resume",
    reset="auth reset",
    report="--pictures-from",
)
def test_two_sites(reader, accounts, inventory, start, resume, reset, report):
    need("temporal")
    port = reader.free_port()
    server = {"localhost:7233": f"{LOOPBACK}:{port}"}
    temporal, *workers, play = start.commands(server)
    reader.start(f"{temporal} --headless --ip {LOOPBACK} --port {port}", "Server:")

    fin, sup = (accounts("svc-fleet", password=PASSWORD) for _ in range(2))
    changes = {
        "[001:200]": "001",
        "[001:300]": "001",
        "site: london": f"site: london, {located(fin)}",
        "site: pune": f"site: pune, {located(sup)}",
        # FreeRDP's server takes no Unicode.
        "protocol: rdp": "protocol: rdp, layout: us",
    }
    reader.save_inventory(inventory.adapted(changes), "pool.yaml")
    reader.save(Sample("README", "# tags.yaml").adapted({"hosts: desktops": "hosts: all"}))
    for program in [
        reader.start(each, VDI_PASSWORD=PASSWORD, FLEET_HOME=str(reader.folder / f"state-{number}"))
        for number, each in enumerate(workers)
    ]:
        program.wait_until(lambda log=program.log: "serving" in log.read_text())

    def refusal():
        hosts = json.loads(reader.sh(f"{play} --json", status=1))["hosts"]
        return hosts["fin-001.corp.example"]["error"]["code"]

    write_sam(fin.folder / "sam", "svc-fleet", "changed meanwhile")
    assert [refusal(), refusal()] == ["AUTH_FAILED", "AUTH_FAILED"]
    write_sam(fin.folder / "sam", "svc-fleet", PASSWORD)
    assert refusal() == "AUTH_HALTED"
    assert "AUTH_HALTED" in (reader.folder / "run.html").read_text("utf-8")
    assert "Reset: svc-fleet" in reader.sh(reset.adapted(server))
    assert "No refusals were recorded" in reader.sh(reset.adapted(server))

    # The run cannot end while its second host is frozen, so it outlives its submitter.
    sup.freeze()
    submitter = reader.start(play)
    until(fin.form.events, 60)
    submitter.kill()
    sup.thaw()
    assert "2 ok" in reader.sh(resume.adapted(server))
    assert fin.form.saved() == ["AT-fin-001.corp.example"]
    assert sup.form.saved() == ["AT-sup-001.corp.example"]

    folders = {"/mnt/london-1": "state-0", "/mnt/pune-1": "state-1"}
    reader.sh(f"fleet report last --out bare.html\n{report.adapted(folders)}")
    [page] = reader.folder.glob("fleet-*.html")
    assert "<img" not in (reader.folder / "bare.html").read_text("utf-8")
    assert "<img" in page.read_text("utf-8")
