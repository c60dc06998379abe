"""One run across simulated desktops, with a Temporal dev server and workers on this machine.

python -m benchmarks.speed.cluster --hosts 10000
"""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
import yaml

from fleet import Fleet
from fleet.cluster.client import connect
from fleet.cluster.messages import LOCK_SERVICE_ID
from fleet.cluster.settings import ClusterSettings
from fleet.lab.processes import LOOPBACK, Processes, Program
from fleet.lab.simulator import Simulator
from fleet.on_cluster import play_on_cluster

WORKERS = {"east-a": "east", "east-b": "east", "west": "west"}
PLAYBOOK = """
hosts: all
rollout: {batches: [1, 10%%, 100%%]}
steps:
  - type: "{{ host.name }}"
  - click: [%d, %d]
    expect: screen-changed
"""


def start_cluster(processes: Processes, inventory: Path) -> tuple[ClusterSettings, list[Program]]:
    port = processes.reserve_port()
    argv = ["temporal", "server", "start-dev", "--headless", "--ip", LOOPBACK, "--port", str(port)]
    server = processes.start("temporal", argv)
    server.wait_until(lambda: "Server:" in server.log.read_text())
    settings, workers = ClusterSettings(f"{LOOPBACK}:{port}"), []
    for name, site in WORKERS.items():
        argv = [sys.executable, "-m", "fleet", "worker", "--site", site, "-i", str(inventory)]
        env = {**os.environ, "FLEET_HOME": str(processes.folder / name)}
        workers.append(processes.start(name, [*argv, "--cluster", settings.address], env))
    for worker in workers:
        worker.wait_until(lambda log=worker.log: "serving" in log.read_text())  # type: ignore[misc]
    return settings, [server, *workers]


async def histories(settings: ClusterSettings, workflow: str) -> dict[str, Any]:
    """The sizes of a workflow's executions, from the last back to the first."""
    client, execution, sizes, largest = await connect(settings), None, [], 0
    while execution != "":
        handle = client.get_workflow_handle(workflow, run_id=execution)
        events = (await handle.fetch_history()).events
        sizes.append((len(events), sum(event.ByteSize() for event in events)))
        largest = max(largest, *(event.ByteSize() for event in events))
        execution = events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    return {
        "executions": len(sizes),
        "events": sum(count for count, _ in sizes),
        "megabytes": round(sum(size for _, size in sizes) / 1e6, 2),
        "most_events_in_one": max(count for count, _ in sizes),
        "most_megabytes_in_one": round(max(size for _, size in sizes) / 1e6, 2),
        "largest_event_kilobytes": round(largest / 1e3, 1),
    }


def usage(process: psutil.Process) -> dict[str, float]:
    cpu, resident = sum(process.cpu_times()[:2]), process.memory_info().rss
    return {"cpu_seconds": round(cpu, 1), "resident_mib": round(resident / 2**20)}


async def measure(lab: Simulator, processes: Processes, concurrency: int) -> dict[str, Any]:
    folder, sites = processes.folder, list(WORKERS.values())
    hosts = {
        name: {**settings, "site": sites[at % len(sites)]}
        for at, (name, settings) in enumerate(lab.hosts.items())
    }
    inventory, playbook = folder / "inventory.yaml", folder / "playbook.yaml"
    inventory.write_text(yaml.safe_dump({"hosts": hosts}))
    playbook.write_text(PLAYBOOK % tuple(lab.where("save")))
    settings, programs = start_cluster(processes, inventory)
    async with Fleet(inventory, home=folder / "submitter") as fleet:
        began = time.monotonic()
        result = await play_on_cluster(fleet, playbook, settings, concurrency=concurrency)
        seconds = time.monotonic() - began
    used = {each.name: usage(psutil.Process(each.child.pid)) for each in (*programs, lab.server)}
    return {
        "summary": result.summary,
        "saved_exactly_once": sum(saved == [name] for name, saved in lab.saved(None).items()),
        "errors": sorted({host.error.message for host in result.hosts.values() if host.error})[:5],
        "seconds": round(seconds, 1),
        "hosts_a_second": round(len(hosts) / seconds, 1),
        "load_average": round(psutil.getloadavg()[0], 1),
        "processes": {**used, "submitter": usage(psutil.Process())},
        "run_history": await histories(settings, result.run),
        "warden_history": await histories(settings, LOCK_SERVICE_ID),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=10_000)
    parser.add_argument("--concurrency", type=int, default=150)
    given = parser.parse_args()
    os.environ["PATH"] += os.pathsep + str(Path(__file__).parents[2] / ".tools/conda/bin")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fleet-")))
        lab, processes = Simulator(given.hosts, folder / "lab"), Processes(folder / "cluster")
        stack.callback(lab.close)
        stack.callback(processes.close)
        lab.start()
        print(json.dumps(asyncio.run(measure(lab, processes, given.concurrency)), indent=2))


if __name__ == "__main__":
    main()
