"""Wine's own Win32 programs. The truth is what each control answers to Win32 messages."""

import subprocess
from collections import Counter

from tests.apps.application import Application, Scene
from tests.apps.toolkits import PROGRAMS
from tests.support.needs import need

_COMPILER = "x86_64-w64-mingw32-gcc"
_WORDPAD = ("wine", r"C:\Program Files\Windows NT\Accessories\wordpad.exe")
_DARK = {
    "45 45 48": "ButtonFace Menu MenuBar Scrollbar ActiveBorder InactiveBorder",
    "28 28 28": "Window ButtonShadow ButtonDkShadow",
    "110 110 110": "ButtonHilight ButtonLight GrayText",
    "235 235 235": "ButtonText WindowText MenuText",
}


class Wine(Application):
    """A scene is a program that is started afresh, and `given` is the number of a tab to select."""

    scenes = {  # noqa: RUF012
        "winecfg": Scene(["wine", "winecfg"], "Wine configuration"),
        "notepad": Scene(["wine", "notepad"], "Notepad"),
        "notepad-replace": Scene(["wine", "notepad"], "Notepad", "ctrl+h", "Replace"),
        "notepad-page": Scene(["wine", "notepad"], "Notepad", "alt+f t", "Page Setup"),
        "regedit": Scene(["wine", "regedit"], "Registry Editor"),
        "regedit-find": Scene(["wine", "regedit"], "Registry Editor", "ctrl+f", "Find"),
        "notepad-font": Scene(["wine", "notepad"], "Notepad", "alt+e f", "Font"),
        "wordpad": Scene(_WORDPAD, "Wordpad"),
        "wordpad-paragraph": Scene(_WORDPAD, "Wordpad", "alt+i Right p", "Paragraph format"),
        "wordpad-options": Scene(_WORDPAD, "Wordpad", "alt+v o", "Options"),
    }

    def start(self):
        need("wine", "wineserver", _COMPILER)
        super().start()
        desktop = self.desktop
        desktop.env |= {
            "WINEPREFIX": str(desktop.folder / "wine"),
            "WINEDEBUG": "-all",
            # Without these, Wine offers to download them.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
            "TMPDIR": str(desktop.folder),
        }
        self._probe = desktop.folder / "state.exe"
        desktop.run(_COMPILER, "-o", self._probe, PROGRAMS / "win32_state.c")
        (desktop.folder / "look.reg").write_text(self._registry())
        assert desktop.spawn("wine", "regedit", "/S", "look.reg").wait() == 0
        self._stop_wine()  # The scale and the colours are read when Wine starts.
        desktop.spawn("wineserver", "--foreground", "--persistent")
        assert desktop.spawn("wine", self._probe).wait() == 0

    def open(self, scene, given=None):
        self.end_program()
        self.reach(self.scenes[scene])
        if scene == "regedit":
            # Its tree is as narrow at 150% as at 100%, and would cut the names of the keys.
            self.desktop.xdotool(*"mousemove 254 400 mousedown 1 sleep 0.2".split())  # noqa: SIM905
            self.desktop.xdotool(*"mousemove 400 400 sleep 0.2 mouseup 1 mousemove 980 680".split())  # noqa: SIM905
        if given:
            self._ask(given)

    def state(self):
        state, count = self.windows(), Counter()
        for kind, label, value in self._ask():
            name = label.replace("&", "").strip(": ") or "text"
            if name == "status":
                value = value.partition("\\")[2]  # In regedit, the computer's name comes first.
            count[name] += 1
            name += f" {count[name]}" if count[name] > 1 else ""
            state[name] = value == "1" if kind == "mark" else value
        return state

    def close(self):
        if "WINEPREFIX" in self.desktop.env:
            self._stop_wine()

    def _ask(self, *tab):
        lines = self.desktop.run("wine", self._probe, *tab).splitlines()
        return [line.split("\t") for line in lines if line.count("\t") == 2]

    def _stop_wine(self):
        """Wine's services leave their parent. This ends those of our own prefix."""
        for option in ("--kill", "--wait"):
            subprocess.run(["wineserver", option], env=self.desktop.env, capture_output=True)

    def _registry(self):
        lines = ["REGEDIT4", r"[HKEY_CURRENT_USER\Control Panel\Desktop]"]
        lines += [f'"LogPixels"=dword:{self.look.dpi:08x}']
        if self.look.dark:
            lines += [r"[HKEY_CURRENT_USER\Software\Microsoft\Windows\CurrentVersion\ThemeManager]"]
            lines += ['"ThemeActive"="0"', r"[HKEY_CURRENT_USER\Control Panel\Colors]"]
            lines += [f'"{name}"="{rgb}"' for rgb in _DARK for name in _DARK[rgb].split()]
        return "\n".join(lines) + "\n"
