"""A `Scene` as an AT-SPI bus, and as what the stand-in UI Automation types ask."""

import json
import os
import shlex
import shutil
import socketserver
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from jeepney import HeaderFields, Parser, new_error, new_method_return

from tests.support.needs import PWSH_WITHOUT_PROFILE, need
from tests.support.scene import Widget

STAND_INS = Path(__file__).parents[1] / "ui/windows"


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, scene, name):
        self.scene = scene
        self.path = scene.folder / name
        super().__init__(str(self.path), None)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, connection, address):
        with suppress(OSError):
            self.converse(connection)

    def close(self):
        self.shutdown()
        self.server_close()


class AtspiScene(_Server):
    """The session bus, the accessibility bus and every program, in one."""

    _ROOT = "/org/a11y/atspi/accessible/root"
    _ROLES = (("entry", "text"), ("button", "push button"), ("checkbox", "check box"))

    def __init__(self, scene):
        super().__init__(scene, "bus")
        self.sshd_options = {}
        # No X display has a number this high, and no other test has this process id.
        self.settings = {"display": f":{100_000 + os.getpid()}"}
        env = {"DISPLAY": self.settings["display"]}
        scene.pid_of("openbox", env | {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.path}"})

    def converse(self, connection):
        greeting, parser = b"", Parser()
        while not greeting.endswith(b"BEGIN\r\n"):
            if not (data := connection.recv(100)):
                return
            greeting += data
        connection.sendall(b"DATA\r\nOK 0123456789abcdef0123456789abcdef\r\n")
        while data := connection.recv(1 << 16):
            replies = filter(None, map(self._reply, parser.feed(data)))
            connection.sendall(b"".join(each.serialise(serial=1) for each in replies))

    def _reply(self, call):
        fields, scene = call.header.fields, self.scene
        peer, path = fields[HeaderFields.destination], fields[HeaderFields.path]
        member = (
            call.body[1] if fields[HeaderFields.member] == "Get" else fields[HeaderFields.member]
        )
        windows = scene.children_of(scene.root)
        if member in ("Hello", "GetAddress"):
            answer = "s", f"unix:path={self.path}"
        elif member == "GetConnectionUnixProcessID":
            answer = "u", int(call.body[0].removeprefix(":1."))
        elif peer.endswith("Registry"):
            answer = "a(so)", [(f":1.{pid}", self._ROOT) for pid in {w.pid for w in windows}]
        elif path == self._ROOT:
            own = [(peer, f"/w/{w.number}") for w in windows if peer == f":1.{w.pid}"]
            answer = ("a(so)", own) if member == "GetChildren" else ("s", "")
        elif (widget := scene.find(int(path.removeprefix("/w/")))) is None:
            return new_error(call, "org.freedesktop.DBus.Error.UnknownObject")
        elif member == "SelectChild":
            scene.change("invoke", widget.children[call.body[0]])
            answer = "b", True
        elif op := {
            "SetTextContents": "set_value",
            "DoAction": "invoke",
            "GrabFocus": "focus",
            "ScrollTo": "scroll_into_view",
        }.get(member):
            scene.change(op, widget, call.body[0] if op == "set_value" else None)
            return None if widget.mute else new_method_return(call, "b", (True,))
        elif (answer := self._about(peer, widget, member, call.body)) is None:
            return new_error(call, "org.freedesktop.DBus.Error.UnknownMethod")
        if fields[HeaderFields.member] == "Get":
            answer = "v", answer
        return new_method_return(call, answer[0], (answer[1],))

    def _about(self, peer, widget, member, arguments):
        def ref(each):
            return peer, f"/w/{each.number}"

        match member:
            case "Name":
                return "s", widget.name
            case "AccessibleId":
                return "s", widget.own_id
            case "GetAttributes":
                return "a{ss}", {"class": widget.class_name}
            case "GetRoleName":
                return "s", dict(self._ROLES).get(widget.role, widget.role)
            case "GetRole":
                return "u", 40 if widget.password else 0
            case "GetState":
                bits = {4: widget.checked, 7: widget.role == "entry", 30: True}
                bits |= {12: self.scene.focus is widget, 15: widget.minimised}
                bits |= {24: widget.enabled, 25: widget.showing}
                return "au", [sum(on << bit for bit, on in bits.items()), int(widget.mixed)]
            case "ChildCount":
                return "i", len(widget.children)
            case "GetChildren":
                return "a(so)", [ref(each) for each in self.scene.children_of(widget)]
            case "GetChildAtIndex":
                if arguments[0] == 0:
                    self.scene.children_of(widget)
                return "(so)", ref(widget.children[arguments[0]])
            case "GetExtents":
                return "(iiii)", widget.box or (0, 0, 0, 0)
            case "GetRelationSet":
                return "a(ua(so))", [(2, [ref(widget.label)])] if widget.label else []
            case "GetInterfaces":
                offered = {"entry": "EditableText", "button": "Action", "checkbox": "Action"}
                offered |= {"list": "Selection"}
                return "as", [f"org.a11y.atspi.{offered.get(widget.role, 'Accessible')}"]
            case "NActions":
                return "i", 1
            case "GetName":
                return "s", "click"
            case "GetText":
                return "s", self.scene.read(widget)
        return None


class UiaScene(_Server):
    """Puts a `powershell.exe` on sshd's PATH: pwsh, with tests/ui/windows loaded."""

    _compiled = b""

    def __init__(self, scene):
        need("pwsh")
        super().__init__(scene, "uia")
        self.settings = {"shell": "powershell"}
        self.tasks, self.temp, programs = (scene.folder / n for n in ("tasks", "temp", "bin"))
        for folder in (self.tasks, self.temp, programs):
            folder.mkdir()
        self.nobody_logged_on = scene.folder / "nobody"
        env = {"SCENE": scene.folder, "TMPDIR": self.temp, "HOME": scene.folder}
        env |= {"POWERSHELL_TELEMETRY_OPTOUT": 1, "POWERSHELL_UPDATECHECK": "Off"}
        env |= {"DOTNET_EnableDiagnostics": 0, "POWERSHELL_DIAGNOSTICS_OPTOUT": 1}
        env |= PWSH_WITHOUT_PROFILE
        pwsh = ["env", *(f"{name}={value}" for name, value in env.items()), shutil.which("pwsh")]
        pwsh += ["-NoProfile", "-NonInteractive", "-File", str(STAND_INS / "powershell.ps1")]
        (programs / "powershell.exe").write_text(f'#!/bin/sh\nexec {shlex.join(pwsh)} "run $*"\n')
        (programs / "powershell.exe").chmod(0o755)
        stand_ins = scene.folder / "StandIns.dll"
        if UiaScene._compiled:
            stand_ins.write_bytes(UiaScene._compiled)
        else:
            subprocess.run([*pwsh, "compile"], check=True, timeout=150)
            UiaScene._compiled = stand_ins.read_bytes()
        self.sshd_options = {"SetEnv": f"HOME={scene.folder} PATH={programs}:/usr/bin:/bin"}

    def converse(self, connection):
        for line in connection.makefile("rb"):
            op, number, value = json.loads(line)
            widget = self.scene.find(number)
            answer = widget and self._answer(op, widget, value)
            if not (widget and widget.mute and op not in ("get", "children", "read")):
                connection.sendall(json.dumps({"gone": not widget, "is": answer}).encode() + b"\n")

    def _answer(self, op, widget, value):
        scene = self.scene
        match op:
            case "get":
                plain = {k: v for k, v in vars(widget).items() if isinstance(v, str | int | tuple)}
                plain |= {"value": None, "label": widget.label and widget.label.number}
                return plain | {"focused": scene.focus is widget, "scrolled": scene.scrolled}
            case "children":
                return [each.number for each in scene.children_of(widget)]
            case "read":
                return scene.read(widget)
            case "show":
                return self._show(*json.loads(value)).number
            case "close":
                return scene.root.children.remove(widget)
        return scene.change(op, widget, value)

    def _show(self, title, xaml):
        """The scratch window, from its XAML."""
        button, entry, rows = ElementTree.fromstring(xaml)[0]
        entry = Widget("entry", entry.attrib["AutomationProperties.Name"], "")
        button = Widget("button", button.text, on_invoke=lambda: setattr(entry, "value", "pressed"))
        rows = [Widget("list item", row.text, showing=at < 9) for at, row in enumerate(rows)]
        window = self.scene.window(title, button, entry, Widget("list", children=rows))
        self.scene.children_of(self.scene.root)
        self.on_scratch(window)
        return window

    def on_scratch(self, window):
        """For a test to replace."""
