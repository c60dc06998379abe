"""The lab's simulated desktops, with an inventory."""

from fleet.lab.inventory import write_inventory
from fleet.lab.simulator import Simulator
from tests.support.routes import endpoint_of


class SimulatedLab(Simulator):
    def start(self):
        super().start()
        self.inventory = write_inventory(self.folder / "inventory.yaml", self.hosts)

    def endpoint(self, name):
        return endpoint_of(name, self.hosts[name])
