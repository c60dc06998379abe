"""A whole XFCE session: its panel, its wallpaper with icons, and its settings dialogs."""

import subprocess

from tests.apps.application import START_TIMEOUT, Scene
from tests.apps.toolkits import Accessible
from tests.support.needs import need
from tests.support.waiting import until

_LAUNCHERS = ("Payroll", "Payroll archive", "Stock control", "Time sheets")
_LAUNCHER = """[Desktop Entry]
Type=Application
Name={name}
Icon=x-office-spreadsheet
Exec=sh -c "echo {name} >> {log}"
"""
_WHOLE_LABELS = "XfdesktopIconView { -XfdesktopIconView-ellipsize-icon-labels: 0; }"
_CHANGED_BY_CASES = ("keyboards", "pointers", "accessibility")
_CHANGED_XSETTINGS = (
    "/Gtk",
    "/Net/EnableEventSounds",
    "/Net/EnableInputFeedbackSounds",
    "/Xft/HintStyle",
)


class Xfce(Accessible):
    """Each icon on the desktop is a launcher that notes its own name."""

    scenes = {  # noqa: RUF012
        "desktop": Scene(),
        "keyboard": Scene(["xfce4-keyboard-settings"], "Keyboard"),
        "accessibility": Scene(["xfce4-accessibility-settings"], "Accessibility"),
        "mouse": Scene(["xfce4-mouse-settings"], "Mouse"),
        "appearance": Scene(["xfce4-appearance-settings"], "Appearance"),
    }

    def start_session(self):
        need("xfce4-session", "xfce4-panel", "xfdesktop", "xfwm4", "xfconf-query", "thunar")
        folder = self.desktop.folder
        self._launched = folder / "launched"
        (folder / "Desktop").mkdir()
        for name in _LAUNCHERS:
            launcher = folder / f"Desktop/{name}.desktop"
            launcher.write_text(_LAUNCHER.format(name=name, log=self._launched))
            launcher.chmod(0o755)
        # XFCE starts launchers without a question only from these folders.
        self.desktop.env["XDG_DATA_DIRS"] = f"{folder}:/usr/share"
        self.desktop.env["XFCE_PANEL_MIGRATE_DEFAULT"] = "1"
        del self.desktop.env["GDK_DPI_SCALE"]
        self._set("xsettings", "/Xft/DPI", "int", self.look.dpi)
        self._set("xfce4-desktop", "/desktop-icons/icon-size", "uint", round(42 * self.look.factor))
        (folder / ".config/gtk-3.0").mkdir(parents=True)
        (folder / ".config/gtk-3.0/gtk.css").write_text(_WHOLE_LABELS)
        for agent in ("ssh", "gpg"):
            self._set("xfce4-session", f"/startup/{agent}-agent/enabled", "bool", "false")
        wallpaper = "xfce-blue.jpg" if self.look.dark else "xfce-verticals.png"
        key = "/backdrop/screen0/monitorVNC-0/workspace0/last-image"
        self._set("xfce4-desktop", key, "string", f"/usr/share/backgrounds/xfce/{wallpaper}")
        self.desktop.spawn("xfce4-session")
        until(lambda: {"Desktop", "xfce4-panel"} <= set(self.titles()), START_TIMEOUT)

    def reset(self):
        self.desktop.xdotool("key", "Escape", "Escape", "Escape")
        super().reset()
        for title in set(self.titles()) - {"Desktop", "xfce4-panel"}:  # A case opened it.
            # It may be closing by itself, which xdotool takes for an error.
            argv = ["xdotool", "search", "--onlyvisible", "--name", f"^{title}$", "windowkill"]
            subprocess.run(argv, env=self.desktop.env, capture_output=True)
        until(lambda: set(self.titles()) == {"Desktop", "xfce4-panel"}, START_TIMEOUT)
        for channel in _CHANGED_BY_CASES:
            self.desktop.run("sh", "-c", f"xfconf-query -c {channel} -p / -rR || true")
        for key in _CHANGED_XSETTINGS:
            self.desktop.run("sh", "-c", f"xfconf-query -c xsettings -p {key} -rR || true")
        self._launched.write_text("")

    def state(self):
        launched = self._launched.read_text().splitlines()
        return super().state() | {name: launched.count(name) for name in _LAUNCHERS}

    def _set(self, channel, key, kind, value):
        self.desktop.run("xfconf-query", "-c", channel, "-p", key, "-n", "-t", kind, "-s", value)
