"""A scripted desktop, which tests/support/scene_servers.py shows to both `ui` back ends."""

import itertools
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

_numbers = itertools.count(1)


@dataclass(eq=False)
class Widget:
    role: str
    name: str = ""
    value: str | None = None
    children: list["Widget"] = field(default_factory=list)
    label: "Widget | None" = None
    own_id: str = ""
    class_name: str = ""
    box: tuple[int, int, int, int] | None = None
    enabled: bool = True
    showing: bool = True
    password: bool = False
    checked: bool = False
    mixed: bool = False
    minimised: bool = False
    pid: int = 0
    deaf: bool = False
    """It reports success, and does nothing."""
    mute: bool = False
    """It takes a change, and never answers."""
    on_invoke: Callable[[], object] = lambda: None
    keeps: Callable[[str], str] = lambda text: text
    number: int = field(default_factory=lambda: next(_numbers))


def field_with_label(text, value="", **traits):
    label = Widget("label", text)
    return [label, Widget("entry", value=value, label=label, **traits)]


class Scene:
    def __init__(self, folder):
        self.folder = folder
        self._programs = {}
        self.clear()

    def clear(self):
        self.root = Widget("desktop", number=0)
        self.received = []
        """Each change that reached a widget: the operation, the widget and the value."""
        self.values_read = []
        self.focus = None
        self.scrolled = 0.0
        self._known = {0: self.root}
        self._parents = {}

    def close(self):
        for program in self._programs.values():
            program.kill()
            program.wait()

    def pid_of(self, name, env=None):
        """A real process of that name, for the back ends to look up."""
        if name not in self._programs:
            (self.folder / name).symlink_to(shutil.which("sleep"))
            argv = ["sleep", "3600"]
            self._programs[name] = subprocess.Popen(
                argv, executable=self.folder / name, env=env or {}
            )
        return self._programs[name].pid

    def window(self, title, *children, process="ledger", **traits):
        window = Widget(
            "window", title, children=list(children), pid=self.pid_of(process), **traits
        )
        self.root.children.append(window)
        return window

    def children_of(self, widget):
        children = list(widget.children)
        for child in children:
            self._known[child.number] = child
            self._parents.setdefault(child.number, widget)
        return children

    def parent_of(self, widget):
        return self._parents.get(widget.number)

    def find(self, number):
        """None once it has been taken out of the tree."""
        widget = each = self._known.get(number)
        while each and each is not self.root:
            parent = self.parent_of(each)
            each = parent if each in parent.children else None
        return each and widget

    def read(self, widget):
        self.values_read.append(widget)
        return widget.value

    def change(self, op, widget, value=None):
        """As toolkits do, it takes no notice of whether the widget is enabled."""
        self.received.append((op, widget, value))
        if widget.deaf:
            return
        if op == "set_value":
            widget.value = widget.keeps(value)
        elif op == "focus":
            self.focus = widget
        elif op == "scroll":
            self.scrolled = float(value)
        elif op == "scroll_into_view":
            widget.showing = True
        else:
            widget.checked ^= widget.role == "checkbox" and not widget.mixed
            widget.mixed = False
            widget.on_invoke()
