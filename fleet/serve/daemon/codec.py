"""Converts the values that cross the channel to JSON and back."""

from __future__ import annotations

import base64
import dataclasses
import zlib
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ConfigDict, TypeAdapter

from fleet import events
from fleet.actions import ACTIONS, Action, Control, Diagnose, Open, ProveUi
from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.inventory import pack_flags, unpack_flags
from fleet.screen import Rect
from fleet.screen.canvas import frame_of
from fleet.serve.daemon.closing import Close
from fleet.serve.daemon.wire import Message

# These are imported on first use, so that one action loads neither playbooks nor numpy.
if TYPE_CHECKING:
    from fleet.playbook.request import PlayRequest
    from fleet.vision.differences import Difference
    from fleet.vision.looks import Look

_T = TypeVar("_T")

MISMATCH = "If fleet or a plugin was installed since it started, end it with `fleet serve --stop`."

# These are no steps, so `ACTIONS` lacks them. They go by class name, because two share a verb.
_INTERNAL_ACTIONS: dict[str, type[Action]] = {
    kind.__name__: kind for kind in (Close, Control, Diagnose, Open, ProveUi)
}

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def dump(value: object) -> Any:
    """Convert a dataclass or a pydantic model."""
    return _adapter(type(value)).dump_python(value, mode="json")


def load(kind: type[_T], dumped: Any) -> _T:
    loaded: _T = _adapter(kind).validate_python(dumped)
    return loaded


def dump_error(error: FleetError) -> Message:
    return {"code": error.code, "message": error.message, "hint": error.hint}


def load_error(dumped: Message) -> FleetError:
    return FleetError(Code(dumped["code"]), dumped["message"], dumped["hint"])


def dump_event(event: events.Event) -> Message:
    return {"kind": type(event).__name__, "fields": dump(event)}


def load_event(dumped: Message) -> events.Event:
    event: events.Event = load(getattr(events, dumped["kind"]), dumped["fields"])
    return event


def dump_action(action: Action) -> Message:
    kind = type(action)
    name = kind.__name__ if kind in _INTERNAL_ACTIONS.values() else action.verb
    return {"name": name, "fields": action.model_dump(by_alias=True, exclude_unset=True)}


def load_action(dumped: Message) -> Action:
    name = dumped["name"]
    if (kind := _INTERNAL_ACTIONS.get(name) or ACTIONS.get(name)) is None:
        raise bad_request(f"`fleet serve` has no action {name}.", MISMATCH)
    return kind.model_validate(dumped["fields"])


def dump_play(request: PlayRequest) -> Message:
    """The request must name its playbook by a path."""
    values = {field.name: getattr(request, field.name) for field in dataclasses.fields(request)}
    return values | {"vars": pack_flags(dict(request.vars))}


def load_play(dumped: Message) -> PlayRequest:
    from fleet.playbook.request import PlayRequest

    return PlayRequest(**dumped | {"vars": unpack_flags(dumped["vars"])})


def dump_look(look: Look) -> Message:
    return {
        "id": look.id,
        "members": look.members,
        "shown": look.shown,
        "regions": look.regions,
        "differences": _differences().dump_python(list(look.differences), mode="json"),
        "moving": look.moving,
        "saved": {"name": look.name, "nearest": look.nearest, "frozen": look.frozen},
        "size": look.frame.size,
        "pixels": base64.b64encode(zlib.compress(look.frame.pixels().data, 1)).decode(),
    }


def load_look(dumped: Message) -> Look:
    import numpy as np

    from fleet.vision.looks import Look

    width, height = dumped["size"]
    pixels = np.frombuffer(zlib.decompress(base64.b64decode(dumped["pixels"])), np.uint32)
    frame = frame_of(pixels.reshape(height, width))
    regions = [Rect(*each) for each in dumped["regions"]]
    differences = _differences().validate_python(dumped.get("differences", []))
    members = tuple(dumped["members"])
    look = Look(dumped["id"], members, dumped["shown"], frame, regions, differences)
    moving = [Rect(*each) for each in dumped.get("moving", ())]
    return dataclasses.replace(look, moving=moving, **dumped.get("saved", {}))


@cache
def _differences() -> TypeAdapter[list[Difference]]:
    from fleet.vision.differences import Difference

    pictures_as_text = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    return TypeAdapter(list[Difference], config=pictures_as_text)
