"""Everything that passes through Temporal, and so everything that its history can hold.

Temporal stores the strings and field names below, so they never change, and a new field needs a
default. The "1" in the names is not a version to raise: with another id, a second lock service
could let two runs drive one machine. Change a workflow with `workflow.patched` instead.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from fleet.results import Entered, Problem, Status
from fleet.scheduler.rollout import Amount, Position
from fleet.store.recorded import RecordedStep
from fleet.store.refusals import Outcome
from fleet.store.schema import Stage

WORKFLOW_QUEUE = "fleet-1-workflows"
LOCK_SERVICE_ID = "fleet-1-warden"
START_SHARDS = "start_shards"
PLAY_SHARD = "play_shard"
FORCED_RESULTS = "verdicts"
"""The memo in which a run's workflow writes each `ForcedResult` into its history."""
SHARD_GONE = "ShardGone"
"""The type of the error with which a run rejects a shard that it no longer has."""
WORKER_TIMEOUT = "worker_timeout"
"""The memo of a shard's workflow."""


def site_queue(site: str) -> str:
    return f"fleet-1-site-{site}"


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
    """A `HostRow.vars_digest`. Only a worker has the vars, so only a worker can check it."""
    unfinished: dict[str, Stage] = field(default_factory=dict)
    attempt: str = ""
    entered: Entered = "no"
    left_mid_item: bool = False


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
    traces_only_failures: bool = False


@dataclass(slots=True)
class Reply:
    """A run's answer to a `Report`."""

    started: list[str] = field(default_factory=list)
    """The hosts that may start now. This reply is the record that they did."""
    claims: dict[str, str | None] = field(default_factory=dict)
    held: list[str] = field(default_factory=list)
    """The hosts that wait at a closed barrier."""
    parked: list[str] = field(default_factory=list)
    """The hosts that have no slot: they are held, or have passed the barrier and wait for one."""
    stopped: str | None = None
    halted: str | None = None


@dataclass(slots=True)
class Shard:
    """Hosts of one site and one batch that were given to one worker."""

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
    asking: list[str] = field(default_factory=list)
    """The hosts that wait for an item, because another host may give one back."""
    served: list[str] = field(default_factory=list)
    """The hosts that have been told that no item is left."""


@dataclass(slots=True)
class RunState:
    """Everything that a run's workflow knows. `continue_as_new` passes it to the next history."""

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
    """The latest batch that has been opened."""
    shards: dict[str, Shard] = field(default_factory=dict)
    issued: int = 0
    fruitless: dict[str, int] = field(default_factory=dict)
    """For each site, how many shards in a row were lost before any of their hosts started."""
    absent: dict[str, Problem] = field(default_factory=dict)
    """The sites that have no usable worker, with the error for their hosts."""
    stopped: str | None = None
    """Why no further host may start."""
    halted: str | None = None
    """Why the hosts under way must stop too."""
    stop_after_failed_batch: bool = True
    waits_for_items: bool = False
    """False in a history that an earlier release began, where each claim was answered at once."""


@dataclass(slots=True)
class Start:
    state: RunState
    job: Job | None = None


@dataclass(slots=True)
class Assignment:
    """What a worker is told about one shard."""

    run: str
    first_execution: str
    shard: str
    site: str
    hosts: list[str]
    site_wait: float
    worker_timeout: float


@dataclass(slots=True)
class HostEvent:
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
    notes: list[HostEvent]
    records: str
    """JSON that the submitter reads from the history. The workflow ignores it."""
    wants_more: bool
    play: str = ""
    """A random id, which changes if Temporal runs the shard again."""


@dataclass(slots=True)
class PollReply:
    waiting: bool
    """True if a report would now get a different reply."""
    ask_in: float


@dataclass(slots=True)
class ShardEnd:
    shard: str
    how: Literal["done", "lost", "unclaimed"]


@dataclass(slots=True)
class ForcedResult:
    """A result that the run's workflow gives to hosts for which no worker reported one."""

    hosts: list[str]
    status: Status
    error: Problem


@dataclass(slots=True)
class Credential:
    """Identifies a password by a keyed hash, which is useless without the worker's key."""

    account: str
    key: str
    """Identifies the worker's key. Labels can be compared only if their keys are the same."""
    label: str
    site: str
    sole: bool
    """True if the worker's inventory has no other password for the account."""
    across_accounts: str = ""
    """A second label, which is the same for every account that has this password."""

    def may_be(self, key: str, label: str) -> bool:
        return key != self.key or label == self.label


@dataclass(slots=True)
class LockRequest:
    """One request to the lock service. Making it twice is the same as making it once."""

    kind: Literal["take", "free", "enter", "evict", "reset"] | Outcome
    shard: str = ""
    ticket: str = ""
    keys: dict[str, str] = field(default_factory=dict)
    """Machine digests and their owners. One owner's tickets share a lock. For `reset`, accounts."""
    credential: Credential | None = None
    worker: str = ""


@dataclass(slots=True)
class LockReply:
    blocked_by: str | None = None
    """The shard to wait for."""
    halted_by: list[str] = field(default_factory=list)
    """The workers that were refused."""
    proven: bool = False
    reset: list[str] = field(default_factory=list)
    """The accounts that had refusals to forget."""
    account_halted_for: float = 0.0
    """Seconds until the account's recent refusals stop counting."""
    refused_for: list[str] = field(default_factory=list)
    """The accounts that have refused this password, if they are enough to halt it."""


@dataclass(slots=True)
class Refusal:
    ticket: str
    worker: str
    of: Credential
    cleared: list[str] = field(default_factory=list)
    """The labels, under other keys, that have been accepted since."""
    replaced: bool = False
    """True once its worker has signed in with a new password. Other keys then ignore it."""
    at: float = 0.0
    """When it happened, or 0 once the account has accepted a password since."""
    unanswered: bool = False


@dataclass(slots=True)
class Account:
    trying: list[LockRequest] = field(default_factory=list)
    """The sign-ins under way with a password that is not proven."""
    refusals: list[Refusal] = field(default_factory=list)
    proofs: dict[str, tuple[str, float]] = field(default_factory=dict)
    """For each accepted label, its key and the time until which it counts as right."""


@dataclass(slots=True)
class LockState:
    holds: dict[str, list[tuple[str, str, str]]] = field(default_factory=dict)
    """For each locked key, the shard, ticket and owner of each holder."""
    accounts: dict[str, Account] = field(default_factory=dict)
