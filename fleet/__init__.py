"""Run one task on many machines over VNC, RDP and SSH, with nothing installed on them.

What `__all__` names is public. Each name is loaded when it is first used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleet.actions import (
        Click,
        Clipboard,
        Condition,
        Files,
        Key,
        Read,
        Reconnect,
        Run,
        Screen,
        Status,
        Term,
        Type,
        Ui,
        Wait,
    )
    from fleet.api import Fleet, Group
    from fleet.errors import Code, FleetError
    from fleet.results import HostResult, ItemResult, Problem, RunResult, StepResult

__all__ = [
    "Click",
    "Clipboard",
    "Code",
    "Condition",
    "Files",
    "Fleet",
    "FleetError",
    "Group",
    "HostResult",
    "ItemResult",
    "Key",
    "Problem",
    "Read",
    "Reconnect",
    "Run",
    "RunResult",
    "Screen",
    "Status",
    "StepResult",
    "Term",
    "Type",
    "Ui",
    "Wait",
]

_MODULES = {
    **dict.fromkeys(("Fleet", "Group"), "api"),
    **dict.fromkeys(("Code", "FleetError"), "errors"),
    **dict.fromkeys(("HostResult", "ItemResult", "Problem", "RunResult", "StepResult"), "results"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'fleet' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fleet.{_MODULES.get(name, 'actions')}"), name)


def __dir__() -> list[str]:
    return __all__
