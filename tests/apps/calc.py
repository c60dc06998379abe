"""LibreOffice Calc. The truth is its workbook, through UNO."""

import json
import subprocess

from tests.apps.application import START_TIMEOUT, Scene
from tests.apps.toolkits import PROGRAMS, Accessible
from tests.support.accessible import PYTHON
from tests.support.waiting import until

_TITLE = "LibreOffice Calc"
_SETTINGS = """<?xml version="1.0"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Misc">
<prop oor:name="ShowTipOfTheDay"><value>false</value></prop></item>
<item oor:path="/org.openoffice.Setup/Product">
<prop oor:name="ooSetupLastVersion"><value>99.0</value></prop></item>
</oor:items>
"""


class Calc(Accessible):
    """One Calc serves every case, because it takes long to start."""

    scenes = {  # noqa: RUF012
        "sheet": Scene(),
        "format": Scene(keys="ctrl+1", dialog="Format Cells"),
        "insert-sheet": Scene(keys="alt+s s", dialog="Insert Sheet"),
        "sort": Scene(keys="alt+d s", dialog="Sort"),
        "page-style": Scene(keys="alt+o p", dialog="Page Style"),
        "validity": Scene(keys="alt+d v", dialog="Validity"),
    }

    def start(self):
        super().start()
        profile = self.desktop.folder / "office"
        (profile / "user").mkdir(parents=True)
        (profile / "user/registrymodifications.xcu").write_text(_SETTINGS)
        self._pipe = self.desktop.folder.name.replace("_", "-")
        argv = [f"-env:UserInstallation={profile.as_uri()}", "--calc", "--nologo", "--norestore"]
        argv += [f"--accept=pipe,name={self._pipe};urp;"]
        self.desktop.spawn("soffice", *argv, env={"SAL_USE_VCLPLUGIN": "gtk3", "NO_AT_BRIDGE": "1"})
        self.wait_for_window(_TITLE)
        until(self._answers, START_TIMEOUT)

    def reset(self):
        def only_the_sheet_is_left():
            self.desktop.xdotool("key", "Escape", "Escape", "Escape")
            return len(self.titles()) == 1

        until(only_the_sheet_is_left, START_TIMEOUT)
        self._cells("reset")

    def state(self):
        return self._cells() | self.windows()

    def _cells(self, *command):
        return json.loads(self.desktop.run(*self._script, *command))

    def _answers(self):
        return not subprocess.run(self._script, capture_output=True).returncode

    @property
    def _script(self):
        return [PYTHON, PROGRAMS / "calc_state.py", self._pipe]
