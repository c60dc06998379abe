"""`fill` and `choose` on drawn forms that once misled fleet."""

import pytest

from fleet.actions import Choose, Fill
from fleet.screen import Rect
from tests.support.drawn_desktop import DrawnForm, drawn_desktop
from tests.support.driving import code_of, opened, step_of
from tests.vision.pictures import font


@pytest.fixture
def do(tmp_path):
    """Shows a form, and does one action on it. Gives the result."""

    async def do(form, action, **settings):
        async with (
            drawn_desktop(tmp_path, form) as desk,
            opened(tmp_path, desk=desk | settings) as group,
        ):
            return await step_of(group, action)

    return do


class Entry(DrawnForm):
    box = Rect(100, 40, 240, 28)
    has_focus = False

    @property
    def text(self):
        return self.values["tag"]

    def click(self, x, y):
        self.has_focus = self.box.has_point(x, y)

    def draw(self, screen):
        x, y, pen = self.box.x + 6, self.box.y + 5, screen.pen
        end = x + round(font(15).getlength(self.text))
        pen.rectangle((self.box.x, self.box.y, self.box.right, self.box.bottom), "white", "gray")
        self.draw_label(screen)
        if self._selected:
            pen.rectangle((x, y, end, y + 18), "#90c0ff")
        elif self.has_focus:
            pen.line((end, y, end, y + 18), "black")
        screen.write(x, y, self.text, size=15)

    def draw_label(self, screen):
        screen.write(20, 45, "Town", size=15)


class SlowEntry(Entry):
    """When it is first asked to copy, it reports the text that was selected before the typing."""

    def __init__(self):
        super().__init__()
        self.values["tag"] = self.unreported = "Bergen"

    def _shortcut(self, key):
        super()._shortcut(key)
        if key == "c" and self.unreported:
            self.clipboard, self.unreported = self.unreported, None


async def test_a_field_is_copied_again_if_the_first_copy_gives_the_old_text(do):
    form = SlowEntry()
    step = await do(form, Fill(field="Town", text="Quebec"))
    assert (code_of(step), step.verified, form.text) == (None, True, "Quebec"), step
    assert (step.data["proof"], form.unreported) == ("clipboard", None)


class TextArea(Entry):
    """Its only label is a placeholder, which stands where a floating label would."""

    box = Rect(100, 40, 240, 70)

    def draw_label(self, screen):
        if not self.text:
            screen.write(self.box.x + 8, self.box.y + 5, "Your remarks", "#757575", 15)


async def test_a_text_area_is_read_back_on_the_line_of_its_placeholder(do):
    form = TextArea()
    step = await do(form, Fill(field="Your remarks", text="Quebec"), allow=["look", "input"])
    assert (code_of(step), step.verified, form.text) == (None, True, "Quebec"), step
    assert step.data["proof"] == "screen"


class Radios(DrawnForm):
    """The first has a short word where the others have an icon."""

    rows = (("My Folder", 50), ("Printer", 80), ("Folder", 110))
    chosen = None

    def click(self, x, y):
        self.chosen = next(name for name, top in self.rows if top <= y <= top + 16)

    def draw(self, screen):
        screen.write(20, 20, "Send to", size=15)
        for name, y in self.rows:
            screen.pen.ellipse((24, y, 40, y + 16), "white", "gray")
            if name == self.chosen:
                screen.pen.ellipse((28, y + 4, 36, y + 12), "black")
            has_icon = " " not in name
            if has_icon:
                screen.pen.polygon([(48, y + 15), (55, y + 1), (62, y + 15)], "#306090")
            screen.write(68 if has_icon else 48, y - 1, name, size=15)


async def test_an_icon_may_stand_before_a_radio_buttons_words_but_another_word_may_not(do):
    form = Radios()
    step = await do(form, Choose(field="Send to", option="Folder"))
    assert (code_of(step), step.verified, form.chosen) == (None, True, "Folder"), step
