"""A real Temporal server, and `fleet worker` processes, each with its own state folder."""

import asyncio
import os
import sys
from contextlib import suppress

import yaml

from fleet import Fleet, events
from fleet.cluster.client import CONVERTER, connect
from fleet.cluster.settings import ClusterSettings
from fleet.lab.processes import Processes
from fleet.on_cluster import play_on_cluster
from tests.support.needs import need
from tests.support.waiting import eventually

NAMESPACES = [f"test-{number}" for number in range(12)]


class Server:
    def __init__(self, folder):
        need("temporal")
        self.processes = Processes(folder)
        self.port = self.processes.reserve_port()
        self._unused = iter(NAMESPACES)

    def start(self, *options):
        argv = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        argv += ["--port", str(self.port), *(f"--namespace={each}" for each in NAMESPACES)]
        (self.processes.folder / "temporal.log").unlink(missing_ok=True)
        program = self.processes.start("temporal", [*argv, *options])
        program.wait_until(lambda: "Server:" in program.log.read_text())
        return program

    def close(self):
        self.processes.close()

    def cluster(self, folder):
        return Cluster(self.port, next(self._unused), folder)


class Cluster:
    """A namespace, so that no other test's workers take part."""

    def __init__(self, port, namespace, folder):
        self.address, self.port, self.namespace = f"127.0.0.1:{port}", port, namespace
        self.folder = folder
        self.processes = Processes(folder)
        self.inventory = folder / "submitter.yaml"
        self.workers = {}
        self._hosts = {}

    def add_hosts(self, site, hosts):
        """The submitter is told only their names and their site."""
        self._hosts.update({name: {**each, "site": site} for name, each in hosts.items()})
        (self.folder / "workers.yaml").write_text(yaml.safe_dump({"hosts": self._hosts}))
        bare = {"protocol": "vnc", "address": "127.0.0.1", "port": 1}
        names = {name: {**bare, "site": each["site"]} for name, each in self._hosts.items()}
        self.inventory.write_text(yaml.safe_dump({"hosts": names}, sort_keys=False))

    def serve(self, hosts, workers="a"):
        """Put the hosts at the site `east`, and start a worker there for each letter."""
        self.add_hosts("east", hosts)
        self.start_workers(dict.fromkeys(workers, "east"))

    def start_workers(self, sites, *options, env=None, address=None):
        """`sites` gives each worker's name its site."""
        for name, site in sites.items():
            self.workers[name] = self.fleet(
                name, "worker", "--site", site, "-i", "workers.yaml", *options,
                env={"FLEET_HOME": str(self.folder / name), **(env or {})}, address=address,
            )  # fmt: skip
        for name in sites:
            worker = self.workers[name]
            worker.wait_until(lambda worker=worker: "serving" in worker.log.read_text())

    def fleet(self, name, *argv, env=None, address=None):
        where = ["--cluster", address or self.address, "--namespace", self.namespace]
        argv = [sys.executable, "-m", "fleet", *map(str, argv), *where]
        return self.processes.start(name, argv, {**os.environ, **(env or {})})

    def settings(self, **more):
        return ClusterSettings(self.address, self.namespace, **more)

    def playbook(self, text, name="playbook"):
        path = self.folder / f"{name}.yaml"
        path.write_text(text)
        return path

    async def play(self, playbook, *, waits=None, on_event=None, home=None, **request):
        async with Fleet(self.inventory, on_event=on_event, home=home) as fleet:
            return await play_on_cluster(fleet, playbook, self.settings(**waits or {}), **request)

    async def play_and_cancel(self, playbook, after):
        """Cancel the run's workflow when `after` are the last actions that have started."""
        heard = []
        run = asyncio.create_task(self.play(playbook, on_event=heard.append))

        def started():
            return [each.action for each in heard if isinstance(each, events.StepStarted)]

        await eventually(lambda: started()[-len(after) :] == after, 60)
        await (await self.workflow(heard[0].run)).cancel()
        return await run

    async def workflow(self, workflow_id):
        return (await connect(self.settings())).get_workflow_handle(workflow_id)

    async def history(self):
        """Every event of every workflow, with each payload decompressed."""
        client, found = await connect(self.settings()), []
        async for execution in client.list_workflows():
            handle = client.get_workflow_handle(execution.id, run_id=execution.run_id)
            async for event in handle.fetch_history_events():
                found.append(event.SerializeToString())
                plain = await CONVERTER.payload_codec.decode(list(_payloads(event)))
                found += [each.data for each in plain]
        return b"\n".join(found)

    def close(self):
        for worker in self.workers.values():
            if worker.child.poll() is None:
                worker.kill()
        self.processes.close()


def _payloads(message):
    if message.DESCRIPTOR.name == "Payload":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is None:
            continue
        single = hasattr(value, "DESCRIPTOR")
        for each in [value] if single else value.values() if hasattr(value, "values") else value:
            if hasattr(each, "DESCRIPTOR"):
                yield from _payloads(each)


class Wire:
    """A way to the server that can go silent, as a cut cable does."""

    def __init__(self, port):
        self.whole = asyncio.Event()
        self.whole.set()
        self._port = port
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exception):
        self._server.close()
        for task in self._tasks:
            task.cancel()

    async def _relay(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))

    async def _pump(self, reader, writer):
        try:
            with suppress(OSError):
                while data := await reader.read(65536):
                    await self.whole.wait()
                    writer.write(data)
        finally:
            writer.close()
