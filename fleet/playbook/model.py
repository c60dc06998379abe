"""What a playbook is made of."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from fleet.actions import ACTIONS, Action
from fleet.actions.conditions.condition import Condition
from fleet.actions.model import Declared
from fleet.documents.fields import Checked, Duration, Text
from fleet.documents.text import Place
from fleet.documents.values import Map
from fleet.inventory.settings import AREAS_SCHEMA, LANGUAGES_SCHEMA, read_areas, read_languages

RESERVED_NAMES = ("host", "item", "each")
MOST_FAILED_ITEMS = 3
_RATE = r"\s*(\d{1,6}(?:\.\d{1,6})?)\s*/\s*(s|m|min|h)\s*"


def _amount(value: Any) -> Any:
    if isinstance(value, str) and (found := re.fullmatch(r"\s*(\d{1,3}(\.\d+)?)\s*%\s*", value)):
        if float(found[1]) <= 100:
            return f"{found[1]}%"
    elif re.fullmatch(r"\d{1,9}", str(value)):
        return int(value)
    raise ValueError("must be a count of hosts, or a percentage such as 10%")


def _batch(value: int | str) -> int | str:
    if not float(str(value).rstrip("%")):
        raise ValueError("cannot be an empty batch")
    return value


def _variable(name: str) -> str:
    if not name.isidentifier() or name in RESERVED_NAMES:
        raise ValueError(f"must be a name for templates, other than {', '.join(RESERVED_NAMES)}")
    return name


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _pattern(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list) else value


def _named(value: Any) -> Any:
    return value if isinstance(value, dict | Measure) else {"name": value}


def _rate(value: Any) -> Any:
    found = re.fullmatch(_RATE, value) if isinstance(value, str) else None
    if not (found and float(found[1])):
        raise ValueError("must be hosts in a second, a minute or an hour, such as 30/m")
    return value


def _or_empty(value: Any) -> Any:
    return [] if value is None else value


Amount = Annotated[
    int | str, BeforeValidator(_amount), WithJsonSchema({"type": ["integer", "string"]})
]
Template = Annotated[str, Field(pattern=r"\{\{")]
Variable = Annotated[str, AfterValidator(_variable)]
Expressions = Annotated[
    tuple[Text, ...], BeforeValidator(_listed, json_schema_input_type=Text | list[Text])
]
RawSteps = Annotated[list[Any], BeforeValidator(_or_empty, json_schema_input_type=list[Any] | None)]


class Measure(Declared):
    """A time to record. It ends at the first frame on which the step's condition held."""

    name: Text
    """What results and metrics call it."""
    start: Literal["connect", "input"] = Field(default="connect", alias="from")
    """Where it starts: at the host's connect, or at this step's own last input."""
    limit: Duration | None = None
    """The report marks the number of active hosts at which it is first passed. No step fails."""
    phases: bool = False
    """Also record NAME.connect, NAME.sign_in, NAME.first_picture and NAME.desktop."""

    @model_validator(mode="after")
    def _phases_of_a_logon(self) -> Self:
        if self.phases and self.start == "input":
            raise ValueError("has `phases` only when it starts at the connect")
        return self


class Controls(Declared):
    """What any step takes, beside its action's own settings."""

    when: Expressions = ()
    """Skip the step unless this expression, or each in a list, is true."""
    register_as: Variable | None = Field(default=None, alias="register")
    """A name under which later steps see this one's `data` fields, `status` and `error`."""
    loop: list[Any] | str | None = None
    """Repeat the step for each value of a list, as `each`."""
    retries: Annotated[int, Field(ge=0, le=1000)] | Template = 0
    """Try again so often: input only if nothing was sent, a command only if it exited."""
    ignore_errors: bool | Template = False
    """Go on if it fails, though never after `unknown` or `yielded`."""
    measure: (
        Annotated[Measure, BeforeValidator(_named, json_schema_input_type=Text | Measure)] | None
    ) = None
    """Record the seconds until its condition held: a name, or `{name, from, limit, phases}`."""
    commits: bool = False
    """The item exists in the application after this step. Before it, the item can be tried again.
    If no step says so, all input may commit."""


class Assert(Declared):
    """Fail the host unless an expression is true."""

    that: Expressions = Field(alias="assert")
    """The expression, or a list of them."""
    message: Text | None = None
    """What the error says."""
    name: Text | None = None
    """What results call this step."""


class Include(Declared):
    """Run the steps in another file."""

    include: Annotated[Text, Field(min_length=1)]
    """A file that holds a list of steps."""
    name: Text | None = None
    """For readers of the playbook."""


class Barrier(Declared):
    """Give up the concurrency slot, and wait for the rest of the batch to arrive or fail."""

    barrier: Text | dict[str, Any] | None = None
    """Nothing, or a word for readers of the playbook."""
    name: Text | None = None
    """What results call this step."""
    timeout: Duration | None = None
    """Fail after waiting this long. By default, the others' own deadlines bound it."""


class RolloutSettings(Declared):
    batches: Annotated[
        tuple[Annotated[Amount, AfterValidator(_batch)], ...],
        BeforeValidator(_listed, json_schema_input_type=Amount | list[Amount]),
    ] = ()
    """Sizes, as counts or percentages of all hosts. The last repeats."""
    max_failures: Amount | None = None
    """Start no more hosts once more than this many have failed."""
    stop_after_failed_batch: bool = True
    """Start no more hosts once every host of a batch has failed."""
    ramp: Annotated[str, BeforeValidator(_rate)] | None = None
    """Start hosts at this rate, such as `30/m`, for a load test."""

    @property
    def seconds_between_starts(self) -> float:
        found = re.fullmatch(_RATE, self.ramp or "")
        return {"s": 1, "m": 60, "h": 3600}[found[2][0]] / float(found[1]) if found else 0.0


class ItemSource(Declared):
    csv: Text
    """A CSV or .xlsx table with a header row. Each row is an `item`."""
    key: Text | None = None
    """The column that names a row in results. By default, its number."""
    encoding: Text | None = None
    """For a table that is not Unicode, such as `windows-1251`."""
    sheet: Text | None = None
    """The sheet of an .xlsx workbook. By default, the first that is not hidden."""
    max_failures: Annotated[int, Field(ge=1)] = MOST_FAILED_ITEMS
    """With `recover`, a host retires after this many items in a row have failed."""


class InterruptSettings(Declared):
    seen: Condition
    """The text or image that shows the interruption."""
    steps: Annotated[list[Any], Field(min_length=1)]
    """What deals with it."""
    name: Text | None = None
    """For readers of the playbook."""


class PlaybookSettings(Declared):
    name: Text | None = None
    """What runs, traces and metrics call it. By default, the file's name."""
    hosts: Annotated[
        Text | None, BeforeValidator(_pattern, json_schema_input_type=Text | list[Text])
    ] = None
    """The pattern of hosts to run on."""
    rollout: RolloutSettings = Field(default_factory=RolloutSettings)
    """Batches and the failure budget."""
    vars: dict[Variable, Any] | None = None
    """Values for templates. They override the inventory's, and `-e` overrides them."""
    items: ItemSource | list[Any] | None = None
    """Work to share out: each host runs `steps` for one unclaimed `item` after another."""
    setup: RawSteps = Field(default_factory=list)
    """Steps that each host runs once, first."""
    steps: Annotated[list[Any], Field(min_length=1)]
    """What each host does."""
    recover: RawSteps = Field(default_factory=list)
    """Steps that bring a desktop back to where `steps` begin, so that its host goes on after an
    item that failed or is unknown."""
    interrupts: list[InterruptSettings] = Field(default_factory=list)
    """Popups that may come at any time: tried before input, while waiting, and when fenced."""
    on_failure: RawSteps = Field(default_factory=list)
    """Steps for a host that has failed."""
    always: RawSteps = Field(default_factory=list)
    """Steps for every host, last, unless a person has taken it over."""
    outputs: dict[Text, Any] | None = None
    """Named values to report for each item, or for each host if there are no items."""
    ignore: Annotated[tuple[tuple[int, int, int, int], ...], Checked(read_areas, AREAS_SCHEMA)] = ()
    """Areas whose changes never count, beside each host's own: x, y, width, height. A negative x
    or y is measured from the far edge."""
    languages: Annotated[tuple[str, ...], Checked(read_languages, LANGUAGES_SCHEMA)] = ()
    """What the screens are written in, beside each host's own."""


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    place: Place
    verb: str
    fields: Map
    """The action's settings, as written."""
    controls: Controls
    folder: Path
    """The folder of the file that has this step."""
    names: frozenset[str]
    """The names that its templates and expressions use."""
    fixed: Action | Assert | Barrier | None = None
    """The action, if it has no template and so is the same for every host."""
    included: tuple[Step, ...] = ()

    @property
    def may_change_machine(self) -> bool:
        if isinstance(self.fixed, Action):
            return self.fixed.changes_machine
        return self.verb in ACTIONS and ACTIONS[self.verb].may_change_machine

    @property
    def has_expect(self) -> bool:
        """Whether it has an `expect`, beside its verb or inside it."""
        body = self.fields[self.verb]
        return "expect" in self.fields or (isinstance(body, dict) and "expect" in body)

    @property
    def is_conditional(self) -> bool:
        return bool(self.controls.when) or self.controls.loop is not None


@dataclass(frozen=True, slots=True)
class Interrupt:
    seen: Condition
    steps: tuple[Step, ...]
    place: Place


@dataclass(frozen=True, slots=True)
class Output:
    name: str
    value: Any
    """As written, with its templates."""
    place: Place
    names: frozenset[str]
    """The names that its templates use."""


@dataclass(frozen=True, slots=True)
class Playbook:
    name: str
    place: Place
    folder: Path
    settings: PlaybookSettings
    setup: tuple[Step, ...]
    steps: tuple[Step, ...]
    on_failure: tuple[Step, ...]
    always: tuple[Step, ...]
    interrupts: tuple[Interrupt, ...]
    sources: list[str] = field(repr=False)
    """The text of the playbook and of each file that it includes."""
    outputs: tuple[Output, ...] = ()
    recover: tuple[Step, ...] = ()

    @property
    def may_change_machine(self) -> bool:
        return any(step.may_change_machine for step in self.every_step())

    @property
    def interrupt_steps(self) -> list[Step]:
        return [step for each in self.interrupts for step in each.steps]

    def every_step(self) -> Iterator[Step]:
        handlers = (*self.recover, *self.on_failure, *self.always, *self.interrupt_steps)
        return flattened([*self.setup, *self.steps, *handlers])

    @property
    def marks_commits(self) -> bool:
        return any(step.controls.commits for step in flattened(self.steps))

    @property
    def max_failed_items(self) -> int:
        items = self.settings.items
        return items.max_failures if isinstance(items, ItemSource) else MOST_FAILED_ITEMS


def flattened(steps: Sequence[Step], *, certain: bool = False) -> Iterator[Step]:
    """Steps with their includes' steps. With `certain`, only those that no `when` can skip."""
    for step in steps:
        if not (certain and step.is_conditional):
            yield step
            yield from flattened(step.included, certain=certain)
