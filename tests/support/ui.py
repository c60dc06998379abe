"""Driving one host's `ui` through the public API."""

from contextlib import asynccontextmanager

from fleet import Fleet, Ui
from tests.support.driving import inventory_of

ONE_ATTEMPT = 0.001
"""A timeout. An attempt that has begun is finished, as tests/ui/conftest.py sees to."""


class Driver:
    """Calling it does one `ui` operation, and gives the step's result."""

    def __init__(self, fleet, group, window):
        self.fleet = fleet
        self.group = group
        self.window = window

    async def __call__(self, op, element=None, **fields):
        return await self.do(Ui(op=op, element=element, **{"window": self.window, **fields}))

    async def do(self, action):
        host = (await self.group.do(action)).hosts["desk"]
        assert host.steps, host.error
        return host.steps[-1]

    async def ok(self, op, element=None, **fields):
        step = await self(op, element, **fields)
        assert step.error is None, step.error
        return step

    async def refusal(self, op, element=None, **fields):
        """The error's code, by default after one attempt."""
        step = await self(op, element, **{"timeout": ONE_ATTEMPT, **fields})
        assert step.error, step
        assert not step.verified
        return step.error.code

    async def last_audited(self):
        await self.fleet.engine.journal.flush()
        return self.fleet.engine.history.audit(limit=1)[0]


@asynccontextmanager
async def driving(folder, host, window, **options):
    async with Fleet(inventory_of(folder, desk=host), **options) as fleet:
        yield Driver(fleet, await fleet.open("desk"), window)
