"""GTK and Qt programs, and an XFCE session. The truth is the accessibility tree."""

import json
import shutil
from pathlib import Path

from tests.apps.application import START_TIMEOUT, Application, Scene
from tests.support.accessible import PYTHON, printed
from tests.support.needs import need
from tests.support.waiting import until

PROGRAMS = Path(__file__).with_name("programs")
_FOLDERS = ("Contracts", "Invoices 2026", "Invoices 2027", "Scans", "Tenders")
_FILES = ("handover.txt", "rota.txt")
_WATCHED = (*_FOLDERS, *_FILES, "Minutes", "rota-old.txt")


class Accessible(Application):
    """A scene is a program that is started afresh, and `given` is the name of a tab to select."""

    def start(self):
        need("dbus-daemon", PYTHON)
        folder, look = self.desktop.folder, self.look
        address = f"unix:path={folder}/bus"
        self.desktop.env |= {
            "DBUS_SESSION_BUS_ADDRESS": address,
            "XDG_RUNTIME_DIR": str(folder),
            "GSETTINGS_BACKEND": "memory",
            "GIO_USE_VFS": "local",
            "GTK_THEME": "Adwaita:dark" if look.dark else "Adwaita",
            "GDK_DPI_SCALE": str(look.factor),
            "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
            "QT_STYLE_OVERRIDE": "Adwaita-Dark" if look.dark else "Fusion",
            "QT_SCALE_FACTOR": str(look.factor),
        }
        self.desktop.spawn("dbus-daemon", "--session", "--nofork", f"--address={address}")
        until((folder / "bus").exists, START_TIMEOUT)
        self.tree()  # Starts the registry. Qt joins only one that is already running.
        self.start_session()

    def start_session(self):
        super().start()

    def open(self, scene, given=None):
        scene = self.scenes[scene]
        self.reset()
        self.reach(scene)
        if scene.command:
            until(lambda: len(self.tree()) > 1, START_TIMEOUT)
        if given:
            self.tree(given)

    def reset(self):
        self.end_program()
        for kept in (".config/featherpad", ".local/share/Mousepad"):
            shutil.rmtree(self.desktop.folder / kept, ignore_errors=True)

    def state(self):
        pressed = [each["pressed"] for each in printed(self.program)] if self.program else []
        presses = {name: pressed.count(name) for name in pressed}
        return self.tree() | self.windows() | presses | {"touched": pressed}

    def tree(self, *tab):
        return json.loads(self.desktop.run(PYTHON, PROGRAMS / "accessible_state.py", *tab))


class Gtk(Accessible):
    scenes = {  # noqa: RUF012
        "assets": Scene([PYTHON, PROGRAMS / "gtk_assets.py"], "Asset register"),
        "mousepad": Scene(["mousepad"], "Mousepad"),
        "mousepad-replace": Scene(["mousepad"], "Mousepad", "ctrl+r", "Find and Replace"),
        "mousepad-preferences": Scene(["mousepad", "--preferences"], "Preferences"),
        "mousepad-options": Scene(["mousepad", "--preferences"], "Preferences"),
        "thunar": Scene(["thunar", "Shared"], "Shared"),
        "thunar-rename": Scene(["thunar", "--bulk-rename", "Shared/rota.txt"], "Rename"),
    }

    def open(self, scene, given=None):
        if scene.startswith("thunar"):
            self.end_program()
            self._renew_thunar()
        super().open(scene, given)

    def state(self):
        shared = self.desktop.folder / "Shared"
        return super().state() | {f"has {each}": (shared / each).exists() for each in _WATCHED}

    def _renew_thunar(self):
        need("xfconf-query")
        self.desktop.run("sh", "-c", "xfconf-query -c thunar -p / -rR || true")
        shared = self.desktop.folder / "Shared"
        shutil.rmtree(shared, ignore_errors=True)
        for name in _FOLDERS:
            (shared / name).mkdir(parents=True)
        for name in _FILES:
            (shared / name).write_text("none\n")


class Qt(Accessible):
    scenes = {  # noqa: RUF012
        "connections": Scene([PYTHON, PROGRAMS / "qt_connections.py"], "Connections"),
        "featherpad": Scene(["featherpad", "--standalone"], "Untitled"),
        "featherpad-preferences": Scene(
            ["featherpad", "--standalone"], "Untitled", "ctrl+shift+p", "Preferences"
        ),
        "featherpad-replace": Scene(
            ["featherpad", "--standalone"], "Untitled", "ctrl+r", "Untitled"
        ),
        "featherpad-save": Scene(
            ["featherpad", "--standalone"], "Untitled", "ctrl+shift+s", "Save"
        ),
        "featherpad-tables": Scene(
            ["featherpad", "--standalone"], "Untitled", "ctrl+shift+p", "Preferences"
        ),
    }
