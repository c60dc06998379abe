"""All that passes through Temporal, and so all that its history can hold."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from fleet.results import Problem, Status
from fleet.scheduler.rollout import Amount, Position
from fleet.store.history import RecordedStep

# Workflows are replayed from their history. Whoever changes what they decide, or a message's
# shape, raises this: each version then has its own queues, and its own workers.
_PREFIX = "fleet-1"

WORKFLOW_QUEUE = f"{_PREFIX}-workflows"
WARDEN_ID = f"{_PREFIX}-warden"
PLAY_SHARD = "play_shard"
VERDICTS = "verdicts"
"""The memo through which a run's workflow writes its own decisions into its history."""
SHARD_GONE = "ShardGone"
"""The type of the error with which a run turns away a shard that it no longer has."""
WORKER_TIMEOUT = "worker_timeout"
"""The memo of a shard's workflow."""


def site_queue(site: str) -> str:
    return f"{_PREFIX}-site-{site}"


@dataclass(slots=True)
class Bundle:
    """A playbook and the files that it reads, by their absolute paths on the submitter."""

    name: str
    playbook: str
    home: str
    files: dict[str, str]
    """In base64."""
    folders: list[str]


@dataclass(slots=True)
class Progress:
    """What a host had done in the run that is being resumed."""

    steps: dict[str, RecordedStep]
    item: str | None
    unfenced: Problem | None
    basis: str | None
    """See `HostRow.basis`. Only a worker can check it, as the vars are its own."""


@dataclass(slots=True)
class Job:
    """What to run. It stays in a run's first event, from which workers read it."""

    bundle: Bundle
    variables: str
    """As JSON."""
    timeout: float | None
    check: bool
    name: str
    pattern: str
    caller: str
    traceparent: str
    items: list[str]
    earlier: dict[str, Progress]
    keeps_screens: bool


@dataclass(slots=True)
class Reply:
    """A run's answer to a `Report`."""

    started: list[str] = field(default_factory=list)
    """The hosts whose start this very answer records."""
    claims: dict[str, str | None] = field(default_factory=dict)
    held: list[str] = field(default_factory=list)
    """At a barrier that is shut."""
    parked: list[str] = field(default_factory=list)
    """Without a slot: held, or let through and waiting for one."""
    stopped: str | None = None
    halted: str | None = None


@dataclass(slots=True)
class Shard:
    """Hosts of one site and one batch that are out with one worker."""

    site: str
    waiting: list[str]
    active: list[str] = field(default_factory=list)
    parked: dict[str, Position] = field(default_factory=dict)
    claims: dict[str, int] = field(default_factory=dict)
    """How often each host has asked for an item."""
    worker: str = ""
    play: str = ""
    reports: int = 0
    told: Reply = field(default_factory=Reply)


@dataclass(slots=True)
class RunState:
    """All that a run's workflow knows. It is handed on whenever the history is begun anew."""

    hosts: list[str]
    sites: list[str]
    statuses: list[Status | None]
    batches: list[Amount]
    max_failures: Amount | None
    items: list[str]
    concurrency: int
    workers: dict[str, int]
    site_wait: float
    worker_timeout: float
    deadline: float | None
    began: float | None = None
    batch: int = 0
    """The latest that has been opened."""
    shards: dict[str, Shard] = field(default_factory=dict)
    issued: int = 0
    fruitless: dict[str, int] = field(default_factory=dict)
    """By site: the shards in a row that were lost before any of their hosts had started."""
    absent: dict[str, Problem] = field(default_factory=dict)
    stopped: str | None = None
    """Why no further host may start."""
    halted: str | None = None
    """Why the hosts under way must stop too."""


@dataclass(slots=True)
class Start:
    state: RunState
    job: Job | None = None


@dataclass(slots=True)
class Order:
    """One shard, as its worker is given it."""

    run: str
    first_execution: str
    shard: str
    site: str
    hosts: list[str]
    site_wait: float
    worker_timeout: float


@dataclass(slots=True)
class Note:
    """Something that a host did, which the run's other hosts depend on."""

    kind: Literal["arrive", "leave", "claim", "give_back", "end", "untouched"]
    subject: str
    """A host; for `give_back`, an item."""
    position: Position = ()
    status: Status = Status.OK


@dataclass(slots=True)
class Report:
    shard: str
    worker: str
    number: int
    notes: list[Note]
    records: str
    """For the submitter, who reads them from the history. The workflow keeps none."""
    wants_more: bool
    play: str = ""
    """Chosen anew each time that a worker takes the shard up."""


@dataclass(slots=True)
class News:
    waiting: bool
    """A report would now get a different reply."""
    ask_in: float


@dataclass(slots=True)
class Closing:
    shard: str
    how: Literal["done", "lost", "unclaimed"]


@dataclass(slots=True)
class Verdict:
    """The end of hosts that no worker reported."""

    hosts: list[str]
    status: Status
    error: Problem


@dataclass(slots=True)
class Credential:
    """A password, in terms that say nothing of it to whoever lacks the worker's key."""

    account: str
    key: str
    """Stands for that key. Under one key, and only so, two labels mean two passwords."""
    label: str
    site: str
    sole: bool
    """The worker's inventory has no other password for the account."""

    def may_be(self, key: str, label: str) -> bool:
        return key != self.key or label == self.label


@dataclass(slots=True)
class Plea:
    """One request to the warden. Making it twice is the same as making it once."""

    kind: Literal["take", "free", "enter", "accepted", "refused", "evict", "reset"]
    shard: str = ""
    ticket: str = ""
    keys: dict[str, str] = field(default_factory=dict)
    """Digests of machines, each with an owner, whose tickets share it. For `reset`, accounts."""
    credential: Credential | None = None
    worker: str = ""


@dataclass(slots=True)
class Ruling:
    blocked_by: str | None = None
    """A shard."""
    halted_by: list[str] = field(default_factory=list)
    """The workers that were refused."""
    proven: bool = False
    reset: list[str] = field(default_factory=list)
    """The accounts that had refusals to forget."""


@dataclass(slots=True)
class Refusal:
    ticket: str
    worker: str
    of: Credential
    cleared: list[str] = field(default_factory=list)
    """The labels, under other keys, that have been accepted since."""
    replaced: bool = False
    """Its worker has signed in with a new password since, so it counts under its own key only."""


@dataclass(slots=True)
class Account:
    trying: list[Plea] = field(default_factory=list)
    """The sign-ins under way with a password that is not proven."""
    refusals: list[Refusal] = field(default_factory=list)
    proofs: dict[str, tuple[str, float]] = field(default_factory=dict)
    """By label: its key, and until when."""


@dataclass(slots=True)
class WardenState:
    holds: dict[str, list[tuple[str, str, str]]] = field(default_factory=dict)
    """By key: shard, ticket and owner."""
    accounts: dict[str, Account] = field(default_factory=dict)
