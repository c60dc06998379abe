"""Each action, declared once: a frozen model with documented fields, and its `perform`.

The playbook step, the CLI verb, the JSON Schema and the reference page all come from the
declaration. These modules import nothing heavy until an action is performed.
"""

from fleet.actions.base import Action
from fleet.actions.click import Click
from fleet.actions.clipboard import Clipboard
from fleet.actions.condition import Condition
from fleet.actions.files import Files
from fleet.actions.keyboard import Key, Type
from fleet.actions.link import Reconnect, Status
from fleet.actions.look import Read, Screen
from fleet.actions.shell import Run, Term
from fleet.actions.ui import Ui
from fleet.actions.wait import Wait

ACTIONS: dict[str, type[Action]] = {
    action.verb: action
    for action in (
        Click,
        Type,
        Key,
        Wait,
        Screen,
        Read,
        Clipboard,
        Run,
        Files,
        Term,
        Ui,
        Reconnect,
        Status,
    )
}

__all__ = [
    "ACTIONS",
    "Action",
    "Click",
    "Clipboard",
    "Condition",
    "Files",
    "Key",
    "Read",
    "Reconnect",
    "Run",
    "Screen",
    "Status",
    "Term",
    "Type",
    "Ui",
    "Wait",
]
