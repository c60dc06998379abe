"""No order of events lets input out without the lease, or past the fence.

The limb, lease files, fence and action wrapper are the real ones. The model beside them knows
only who should hold the lease and which squares of the screen are lit.
"""

import asyncio
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from fleet import Click, Key, Screen
from fleet.actions import fenced
from fleet.actions.control import Control
from fleet.actions.perform import perform
from fleet.events import LeaseChanged
from fleet.inventory.host import Endpoint, Host
from fleet.limb.caller import Caller
from fleet.limb.connector import Connector
from fleet.limb.lease import LEASE_SECONDS, Leases
from fleet.limb.pool import Limbs
from fleet.limb.step import StepContext
from fleet.screen import Rect
from fleet.store.leases import LeaseFiles
from fleet.store.pins import Pins
from fleet.store.presence import Presence
from fleet.transport.base import Signals

HOST = Host("desk", Endpoint("desk", "vnc", "127.0.0.1", 1))
SQUARES = {
    "dialog": Rect(300, 200, 200, 150),
    "target": Rect(60, 40, 80, 20),
    "far": Rect(10, 300, 70, 20),
}
PROCESSES = st.sampled_from([0, 1])
DISTURBANCES = st.sampled_from([None, "take", "expire", "resize", *SQUARES])


@pytest.fixture(autouse=True)
def refusals_are_final_at_once(monkeypatch):
    """Nothing here moves by itself, so watching would only cost time."""
    monkeypatch.setattr(fenced, "LONGEST_WATCH", 0.0)


class Wire:
    paints_pointer = False

    def __init__(self, on_send):
        self.signals, self.send = Signals(), on_send

    def check(self, inputs):
        return []

    async def nothing(self, doubt=False):
        pass

    sync = refresh = aclose = nothing


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.loop = asyncio.new_event_loop()
        home = Path(self.folder.name)
        self.now, self.size, self.resizes, self.lit = 1.8e9, (640, 400), 0, frozenset()
        self.holder, self.expires, self.token = None, 0.0, 0
        self.seen, self.canvases, self.handles, self.presences = {}, [], [], []
        self.disturbance, self.pointing = None, False
        for number in (0, 1):
            self.presences.append(Presence(home))
            leases = Leases(LeaseFiles(home), self.presences[-1], lambda: self.now)
            board = Connector(Pins(home))
            board._loaded["vnc"] = self.connector(number)
            events = SimpleNamespace(emit=partial(self.on_event, number))
            self.handles.append(Limbs(board, leases, events).handle(HOST, Caller(agent=True)))
            self.look(number)

    def connector(self, number):
        async def connect(route, canvas, watcher):
            self.canvases.append(canvas)
            canvas.reset(*self.size)
            canvas.commit()
            return Wire(lambda inputs: self.on_send(number))

        return connect

    def teardown(self):
        for presence in self.presences:
            presence.close()
        self.loop.close()
        self.folder.cleanup()

    def do(self, number, action):
        async def commit(entry):
            # The worst moment: after the intent, before the checks.
            disturbance, self.disturbance = self.disturbance, None
            if disturbance in SQUARES:
                self.repaint(disturbance)
            elif disturbance:
                getattr(self, disturbance)()

        journal = SimpleNamespace(commit=commit, put=lambda *rows: None)
        step_context = StepContext("run", journal, gate=None)
        return self.loop.run_until_complete(perform(action, self.handles[number], step_context))

    def current_holder(self):
        return self.holder if self.holder == "person" or self.now < self.expires else None

    def on_event(self, number, event):
        if isinstance(event, LeaseChanged) and event.change == "acquired":
            assert self.current_holder() is None and event.token > self.token
            self.token = event.token
            self.holder, self.expires = number, self.now + LEASE_SECONDS

    def is_sound(self, number):
        resizes, lit = self.seen[number]
        matters = {"dialog", "target"} if self.pointing else {"dialog"}
        return resizes == self.resizes and not (lit ^ self.lit) & matters

    def on_send(self, number):
        self.verdicts.append((self.current_holder() == number, self.is_sound(number)))

    @rule(number=PROCESSES, pointing=st.booleans(), disturbance=DISTURBANCES)
    def input(self, number, pointing, disturbance):
        self.pointing, self.disturbance, self.verdicts = pointing, disturbance, []
        entitled = self.current_holder() == number and self.is_sound(number) and not disturbance
        performed = self.do(number, Click(x=100, y=50) if pointing else Key(keys="a"))
        self.disturbance = None
        assert self.verdicts == ([] if performed.code else [(True, True)])
        assert performed.code != "INTERNAL" and performed.sent == bool(self.verdicts)
        assert not (entitled and performed.code), "a sound input was refused"

    @rule(number=PROCESSES)
    def look(self, number):
        assert self.do(number, Screen()).code is None
        self.seen[number] = self.resizes, self.lit

    @rule(number=PROCESSES)
    def acquire(self, number):
        free = self.current_holder() in (None, number)
        assert (self.do(number, Control(action="acquire")).code is None) == free

    @rule(number=PROCESSES)
    def release(self, number):
        self.do(number, Control(action="release"))
        self.holder = None if self.holder == number else self.holder

    @rule()
    def expire(self):
        self.now += LEASE_SECONDS

    @rule()
    def take(self):
        self.handles[0].leases.take(HOST.endpoint.machine, "ann")
        self.holder = "person"

    @rule()
    def give(self):
        self.handles[1].leases.give(HOST.endpoint.machine)
        self.holder = None if self.holder == "person" else self.holder

    @rule(square=st.sampled_from(list(SQUARES)))
    def repaint(self, square):
        self.lit ^= {square}
        for canvas in self.canvases:
            canvas.fill(SQUARES[square], 0xFFFFFF if square in self.lit else 0)
            canvas.commit()

    @rule()
    def resize(self):
        self.size = (800, 600) if self.size == (640, 400) else (640, 400)
        self.resizes, self.lit = self.resizes + 1, frozenset()
        for canvas in self.canvases:
            canvas.reset(*self.size)
            canvas.commit()


TestMachine = Machine.TestCase
TestMachine.settings = settings(
    derandomize=True, max_examples=120, stateful_step_count=40, deadline=None, database=None
)
