"""One command for each action, made from its declaration."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import click

from fleet.actions import ACTIONS, Action
from fleet.actions.model import Point, field_docs
from fleet.cli import options
from fleet.errors import bad_request

_NOT_OPTIONS = ("has_quoted_values", "folder")
_STRUCTURED = ("expect", "any", "secret", "become_password", "window", "element")
# JSON, whose keys have quotes, stays text.
_REFERENCE = re.compile(r"\{\s*(env|file|keyring|command):\s")
_IMAGES = ("image", "image_gone")
_METAVARS = {
    **dict.fromkeys(("timeout", "settle", "duration"), "DURATION"),
    **dict.fromkeys(_IMAGES, "FILE"),
    **dict.fromkeys(("x", "y", "index", "clicks", "generation", "wpm", "scale"), "N"),
    **dict.fromkeys(_STRUCTURED, "YAML"),
    "region": "X,Y,W,H",
    "pattern": "REGEX",
    "env": "NAME=VALUE",
    "out": "DIR",
}


def verb(name: str) -> click.Command | None:
    if (action := ACTIONS.get(name)) is None:
        return None

    def run(
        hosts: str,
        arguments: tuple[str, ...],
        inventories: tuple[str, ...],
        as_json: bool,
        concurrency: int,
        **given: Any,
    ) -> None:
        from fleet.cli import session

        built = _build(action, arguments, given)
        within = options.seconds(given["timeout"])
        ended = session.call(
            inventories,
            lambda fleet: fleet.do(hosts, built, concurrency=concurrency, connect_within=within),
        )
        session.print_and_exit(ended, as_json=as_json)

    names = " ".join(
        _option_name(action, each).upper() for each in (*action.short, *action.more_arguments)
    )
    command = click.Command(
        name,
        callback=run,
        help=action.__doc__,
        params=[
            click.Argument(["hosts"], metavar="PATTERN"),
            click.Argument(["arguments"], nargs=-1, metavar=f"[{names}]" if names else ""),
            *_options(action),
        ],
        # So that a negative coordinate is refused as one, not as an unknown option.
        context_settings={"ignore_unknown_options": _takes_numbers(action)},
    )
    for shared in (options.inventory_option, options.json_option, options.concurrency_option):
        shared(command)
    return command


class _Setting(click.Option):
    """An option whose help is its field's docstring, which is read only to be shown."""

    def __init__(self, action: type[Action], names: list[str], **attributes: Any) -> None:
        super().__init__(names, **attributes)
        self._action = action

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        self.help = field_docs(self._action)[self.name or ""]
        return super().get_help_record(ctx)


def _takes_numbers(action: type[Action]) -> bool:
    return any(action.model_fields[name].annotation in (int, int | None) for name in action.short)


def _option_name(action: type[Action], field: str) -> str:
    return (action.model_fields[field].alias or field).replace("_", "-")


def _options(action: type[Action]) -> Iterator[click.Option]:
    own_first = sorted(action.model_fields.items(), key=lambda each: each[0] in Action.model_fields)
    for name, field in own_first:
        flag = f"--{_option_name(action, name)}"
        if name in _NOT_OPTIONS:
            continue
        if field.annotation in (bool, bool | None):
            both = flag if field.default is False else f"{flag}/--no-{flag[2:]}"
            yield _Setting(action, [both, name], is_flag=True, default=None)
            continue
        choices = _choices(field.annotation)
        is_point = field.annotation in (tuple[int, int], Point | None)
        metavar = (
            f"[{'|'.join(choices)}]" if choices else "X,Y" if is_point else _METAVARS.get(name)
        )
        yield _Setting(action, [flag, name], metavar=metavar, multiple=name in ("env", *_IMAGES))
        if name == "expect":
            yield click.Option(["--expect-text"], help="Short for --expect '{text: ...}'.")


def _choices(annotation: Any) -> list[str]:
    forms = [each for each in (annotation, *get_args(annotation)) if each is not type(None)]
    if get_origin(forms[0]) is Literal:
        return list(get_args(forms[0]))
    return list(get_args(forms[1])) if len(forms) == 2 and get_origin(forms[1]) is Literal else []


def _build(action: type[Action], arguments: tuple[str, ...], given: dict[str, Any]) -> Action:
    from fleet.documents.validation import validate
    from fleet.documents.yaml import parse_yaml

    fields = {name: value for name, value in given.items() if value not in (None, ())}
    for name in fields.keys() & action.model_fields.keys() - {"env"}:
        if _is_yaml(action, name, fields[name]):
            fields[name] = parse_yaml(fields[name], f"--{name}")
    for name in _IMAGES:
        if len(fields.get(name, ())) == 1:
            fields[name] = fields[name][0]
    if "env" in fields:
        fields["env"] = options.pairs("--env", fields["env"])
    if "expect_text" in fields:
        if "expect" in fields:
            raise bad_request("--expect and --expect-text exclude each other.")
        fields["expect"] = {"text": fields.pop("expect_text")}
    for name, value in _from_arguments(action, arguments).items():
        if name in fields:
            raise bad_request(f"{_option_name(action, name)} is given twice.")
        fields[name] = value
    fields = dict(action.command_defaults) | fields
    return validate(action, fields, place=None, what=f"`fleet {action.verb}`")


def _is_yaml(action: type[Action], name: str, value: Any) -> bool:
    annotation = action.model_fields[name].annotation
    if name in ("expect", "any") or get_origin(annotation) in (list, dict):
        return True
    if name == "stdin":
        return bool(_REFERENCE.match(value))
    return name in _STRUCTURED and value.lstrip().startswith("{")


def _from_arguments(action: type[Action], arguments: tuple[str, ...]) -> dict[str, Any]:
    names = (*action.short, *action.more_arguments)
    if action.joins_arguments and arguments:
        arguments = (" ".join(arguments),)
    for each in arguments:
        if _takes_numbers(action) and each.startswith("--"):
            raise click.NoSuchOption(each)
    if len(arguments) > len(names):
        raise bad_request(
            f"`fleet {action.verb}` got {len(arguments)} arguments after the pattern, "
            f"and takes at most {len(names)}.",
            "Put text that has spaces in quotes.",
        )
    if len(names) == len(arguments) == 1:
        return action.from_short(arguments[0])
    return dict(zip(names, arguments, strict=False))
