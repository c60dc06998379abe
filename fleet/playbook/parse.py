"""Reading a playbook, and refusing one that cannot run before any machine is touched."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fleet.actions import ACTIONS, Action
from fleet.actions.paths import Paths
from fleet.documents.templates import check_expression, check_template, is_template
from fleet.documents.text import Place, error_at, read_text
from fleet.documents.validation import unknown_key, validate
from fleet.documents.values import Map, Seq, plain, texts_in
from fleet.documents.yaml import parse_yaml
from fleet.errors import FleetError
from fleet.playbook.measuring import check_measure
from fleet.playbook.model import (
    Assert,
    Barrier,
    Controls,
    Include,
    Interrupt,
    Output,
    Playbook,
    PlaybookSettings,
    Step,
    flattened,
)

STRUCTURE: dict[str, type[Assert | Include | Barrier]] = {
    "assert": Assert,
    "include": Include,
    "barrier": Barrier,
}
CONTROL_KEYS = [field.alias or name for name, field in Controls.model_fields.items()]
COMMON_KEYS = list(Action.model_fields)
INTERNAL_KEYS = ("folder", "generation", "has_quoted_values")

MAX_STEPS = 10_000
_MAX_INCLUDE_DEPTH = 20


def load_playbook(path: str | Path, paths: Paths) -> Playbook:
    file = paths.to_read(path)
    text = read_text(file)
    return parse_playbook(text, str(path), paths, file)


def parse_playbook(text: str, name: str, paths: Paths, file: Path | None = None) -> Playbook:
    """`name` is for messages. Without `file`, relative paths start at the working folder."""
    data, place = parse_yaml(text, name), Place(name, 1)
    if not isinstance(data, Map):
        raise error_at(
            place,
            "a playbook is a mapping with `hosts` and `steps`.",
            "A bare list of steps can be used through `include`.",
        )
    settings = validate(PlaybookSettings, data, place=place, what="the playbook")
    for key in ("vars", "hosts"):
        with placed(data.place_of(key)):
            names_in(getattr(settings, key))
    folder = file.parent if file else paths.workdir
    reader = _Reader(paths, [text], (file.resolve(),) if file else ())

    def section(key: str) -> tuple[Step, ...]:
        return reader.steps(data.get(key) or [], folder, data.place_of(key))

    interrupts = tuple(
        Interrupt(each.seen, reader.steps(raw["steps"], folder, raw.place), raw.place)
        for each, raw in zip(settings.interrupts, data.get("interrupts") or [], strict=True)
    )
    playbook = Playbook(
        name=settings.name or Path(name).stem,
        place=place,
        folder=folder,
        settings=settings,
        setup=section("setup"),
        steps=section("steps"),
        on_failure=section("on_failure"),
        always=section("always"),
        recover=section("recover"),
        interrupts=interrupts,
        sources=reader.sources,
        outputs=tuple(_outputs(data.get("outputs") or Map(place))),
    )
    _check_structure(playbook)
    return playbook


def _outputs(written: Map) -> Iterator[Output]:
    for name, value in written.items():
        place = written.place_of(name)
        with placed(place):
            names = frozenset(names_in(value))
        yield Output(name, plain(value), place, names)


def parse_steps(text: str, name: str, paths: Paths, file: Path) -> tuple[Step, ...]:
    """Parse a file that is only a list of steps."""
    reader = _Reader(paths, [text], (file.resolve(),))
    return reader.steps(parse_yaml(text, name), file.parent, Place(name, 1))


@contextmanager
def placed(place: Place) -> Iterator[None]:
    """Put the file and line in front of an error's message."""
    try:
        yield
    except FleetError as error:
        if error.message.startswith(f"{place.file}:"):
            raise
        raise error.again(f"{place}: {error.message}") from None


def names_in(value: Any) -> set[str]:
    """The names that the templates anywhere in a value use. Refuses bad syntax."""
    return {name for text in texts_in(value) for name in check_template(text)}


def has_template(value: Any) -> bool:
    return any(map(is_template, texts_in(value)))


def build_action(verb: str, fields: Map) -> Action:
    """The action for a step's settings, once they hold no template."""
    action = ACTIONS[verb]
    return validate(action, _long_form(action, fields), place=fields.place, what=f"`{verb}`")


def _long_form(action: type[Action], fields: Map) -> Map:
    """Merge the settings under a step's verb with those beside it."""
    body, place = fields[action.verb], fields.place_of(action.verb)
    merged = Map(place)
    if not isinstance(body, dict):
        try:
            body = {} if body is None else action.from_short(body)
        except ValueError as error:
            raise error_at(place, f"`{action.verb}` {error}.") from None
    for key, value in body.items():
        if key in INTERNAL_KEYS:
            raise unknown_key(key, [], place, f"on `{action.verb}`")
        merged.put(key, value, body.place_of(key) if isinstance(body, Map) else place)
    for key, value in fields.items():
        if key in merged and key != action.verb:
            raise error_at(fields.place_of(key), f"{key!r} is given twice on this step.")
        if key != action.verb:
            merged.put(key, value, fields.place_of(key))
    return merged


class _Reader:
    def __init__(self, paths: Paths, sources: list[str], chain: tuple[Path, ...]) -> None:
        self.sources = sources
        self._paths = paths
        self._chain = chain
        self._count = 0

    def steps(self, raw: Any, folder: Path, place: Place) -> tuple[Step, ...]:
        return tuple(
            self._step(each, folder, raw.place_of(at) if isinstance(raw, Seq) else place)
            for at, each in enumerate(raw)
        )

    def _step(self, raw: Any, folder: Path, place: Place) -> Step:
        self._count += 1
        if self._count > MAX_STEPS:
            raise error_at(place, f"with its includes, the playbook has over {MAX_STEPS:,} steps.")
        if isinstance(raw, str) and raw in (*ACTIONS, "barrier"):
            raw, bare = Map(place), raw
            raw.put(bare, None, place)
        if not isinstance(raw, Map):
            raise error_at(place, "a step is a mapping, such as `click: {text: Save}`.")
        verb = _verb_of(raw)
        fields, rest = Map(place), Map(place)
        for key, value in raw.items():
            (rest if key in CONTROL_KEYS else fields).put(key, value, raw.place_of(key))
        controls = validate(Controls, rest, place=place, what="this step")
        with placed(place):
            names = names_in([controls.loop, fields.get("message"), fields.get("name")])
            names = names.union(*map(check_expression, controls.when))
            if isinstance(controls.loop, str) and not is_template(controls.loop):
                raise error_at(place, '`loop` must be a list, or a template such as "{{ names }}".')
        if verb in ACTIONS:
            with placed(place):
                names |= names_in(fields)
                if action := self._action(verb, fields, folder):
                    check_measure(controls.measure, action)
            return Step(place, verb, fields, controls, folder, frozenset(names), action)
        structure: Any = validate(STRUCTURE[verb], fields, place=place, what=f"`{verb}`")
        if isinstance(structure, Include):
            _refuse_controls(rest, verb, "register", "retries", "measure", "commits")
            included = self._included(structure.include, folder, place)
            return Step(place, verb, fields, controls, folder, frozenset(names), None, included)
        _refuse_controls(rest, verb, "retries", "measure", "commits")
        if isinstance(structure, Assert):
            with placed(place):
                names = names.union(*map(check_expression, structure.that))
        return Step(place, verb, fields, controls, folder, frozenset(names), structure)

    def _action(self, verb: str, fields: Map, folder: Path) -> Action | None:
        """The action if it has no template. Otherwise, checks all that can be checked yet."""
        if not has_template(fields):
            action = build_action(verb, fields).located(replace(self._paths, base=folder))
            action.check()
            return action
        if is_template(fields[verb]) and len(ACTIONS[verb].short) != 1:
            return None
        merged = _long_form(ACTIONS[verb], fields)
        try:
            ACTIONS[verb].model_validate(merged)
        except ValidationError as error:
            certain = [
                each["loc"]
                for each in error.errors()
                if each["type"] == "extra_forbidden" or not has_template(each["input"])
            ]
            if certain:
                for key in [key for key in merged if has_template(merged[key])]:
                    if not any(place[:1] == (key,) for place in certain):
                        del merged[key]
                validate(ACTIONS[verb], merged, place=fields.place, what=f"`{verb}`")
        return None

    def _included(self, name: str, folder: Path, place: Place) -> tuple[Step, ...]:
        if is_template(name):
            raise error_at(place, "`include` cannot be a template.", "Choose a file with `when`.")
        with placed(place):
            file = self._paths.to_read(folder / Path(name).expanduser())
            if file.resolve() in self._chain:
                cycle = " > ".join(each.name for each in (*self._chain, file))
                raise error_at(place, f"the includes form a cycle: {cycle}.")
            if len(self._chain) > _MAX_INCLUDE_DEPTH:
                raise error_at(place, f"includes are nested over {_MAX_INCLUDE_DEPTH} deep.")
            text = read_text(file)
        self.sources.append(text)
        shown = str(Path(place.file).parent / name)
        raw = parse_yaml(text, shown)
        if isinstance(raw, Map) and raw.keys() <= {"name", "steps"}:
            raw = raw.get("steps")
        if not isinstance(raw, Seq):
            raise error_at(Place(shown, 1), "an included file must be a list of steps.")
        outer, self._chain = self._chain, (*self._chain, file.resolve())
        try:
            return self.steps(raw, file.parent, raw.place)
        finally:
            self._chain = outer


def _verb_of(raw: Map) -> str:
    verbs = [key for key in raw if key in ACTIONS or key in STRUCTURE]
    if len(verbs) > 1:
        raise error_at(
            raw.place_of(verbs[1]),
            f"a step has one action, but this has both `{verbs[0]}` and `{verbs[1]}`.",
            "Start each step with a dash.",
        )
    beside = [*COMMON_KEYS, *CONTROL_KEYS, *(["message"] if "assert" in raw else [])]
    for key in raw:
        if key in verbs or key in beside:
            continue
        if verbs and verbs[0] in ACTIONS and key in ACTIONS[verbs[0]].model_fields:
            raise error_at(raw.place_of(key), f"{key!r} belongs inside `{verbs[0]}: {{...}}`.")
        known = beside if verbs else [*ACTIONS, *STRUCTURE, *beside]
        raise unknown_key(key, known, raw.place_of(key), "on this step")
    if not verbs:
        hint = f"The actions are {', '.join([*ACTIONS, *STRUCTURE])}."
        raise error_at(raw.place, "this step has no action.", hint)
    return verbs[0]


def _refuse_controls(controls: Map, verb: str, *keys: str) -> None:
    for key in keys:
        if key in controls:
            raise error_at(controls.place_of(key), f"`{verb}` does not take {key!r}.")


def _check_structure(playbook: Playbook) -> None:
    per_item = playbook.steps if playbook.settings.items is not None else ()
    for step in flattened([*playbook.interrupt_steps, *per_item, *playbook.recover]):
        if step.verb == "barrier":
            message = "a barrier cannot be in an interrupt, or in the steps for an item."
            raise error_at(step.place, message, "Put it in `setup`.")
    if playbook.recover and not per_item:
        message = "`recover` is for a playbook with `items`."
        raise error_at(playbook.recover[0].place, message, "Use `on_failure`.")
    for_an_item = set(flattened(per_item))
    for step in playbook.every_step():
        if step.controls.commits and step not in for_an_item:
            raise error_at(step.place, "`commits` belongs in the `steps` of a playbook with items.")
    for interrupt in playbook.interrupts:
        if any(leaf.until for leaf in interrupt.seen.leaves()):
            raise error_at(interrupt.place, "an interrupt is `seen` by a text or an image.")
