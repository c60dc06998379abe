"""The real servers and their form, driven by programs that are not fleet."""

import socket
import subprocess

import asyncvnc
import numpy as np
import pytest

from fleet.errors import FleetError
from fleet.lab.design import BOXES
from tests.support.needs import need
from tests.support.waiting import eventually, until


@pytest.fixture(scope="module")
def shared(module_desktops):
    return module_desktops("tigervnc")


@pytest.fixture
def desk(shared):
    shared.form.tell("reset")
    return shared


def click(desk, widget):
    desk.xdotool("mousemove", *desk.form.where(widget), "click", 1)


def test_return_and_the_button_save_a_row_and_empty_the_form(desk):
    desk.xdotool("type", "AT-1\tAnn")
    desk.xdotool("key", "Return")
    desk.xdotool("type", "AT-2")
    assert desk.form.text() == "AT-2"
    click(desk, "save")
    assert desk.form.text() == ""
    rows = [(e["tag"], e["owner"]) for e in desk.form.events() if e["event"] == "saved"]
    assert rows == [("AT-1", "Ann"), ("AT-2", "")]


def test_saved_goes_away_at_the_next_edit(desk):
    x, y, width, height = BOXES["status"]

    def status_is_blank():
        desk.form.text()
        return len(np.unique(desk.screenshot()[y : y + height, x : x + width])) == 1

    desk.xdotool("key", "Return")
    assert not status_is_blank()
    desk.xdotool("key", "a")
    assert status_is_blank()


def test_chords_and_clicks_are_recorded(desk):
    desk.xdotool("keydown", "ctrl", "mousemove", 900, 700, "mousedown", 3)
    assert desk.held() == ["Control_L", "button3"]
    desk.xdotool("mouseup", 3, "keyup", "ctrl")
    assert desk.held() == []
    press = until(lambda: [e for e in desk.form.events() if e["event"] == "button"])[0]
    assert (press["button"], press["x"], press["y"], press["modifiers"]) == (3, 900, 700, ["ctrl"])


@pytest.mark.parametrize("way", ["later", "escape"])
def test_the_dialog_takes_the_keyboard_until_it_is_closed(desk, way):
    desk.form.tell("dialog_after", 3)
    desk.xdotool("type", "abcdef")
    assert desk.form.text() == "abc"
    if way == "later":
        click(desk, "later")
    else:
        desk.xdotool("key", "Escape")
    until(lambda: [e for e in desk.form.events() if e.get("by") == way])
    desk.xdotool("type", "g")
    assert desk.form.text() == "abcg"


def test_an_unknown_command_is_refused(desk):
    with pytest.raises(FleetError, match="no command 'dance'"):
        desk.form.tell("dance")


def test_resize_clipboard_layout_and_restart(desktops):
    desk = desktops("tigervnc", layout="de")
    desk.resize(900, 700)
    assert desk.screenshot().shape == (700, 900)
    desk.set_clipboard("Grüße 中")
    desk.xdotool("key", "ctrl+v")
    until(lambda: desk.form.text() == "Grüße 中")
    desk.kill()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", desk.port))
    desk.restart()
    desk.xdotool("key", 29)  # The key that is Y on a US keyboard.
    assert desk.form.text() == "z"


@pytest.mark.parametrize("kind", ["tigervnc", "x11vnc"])
async def test_vnc_servers_want_their_password(desktops, kind):
    desk = desktops(kind)
    with pytest.raises(PermissionError):
        async with asyncvnc.connect("127.0.0.1", desk.port, password="wrong"):
            pass
    async with asyncvnc.connect("127.0.0.1", desk.port, password=desk.password) as client:
        client.keyboard.write("hello")
        await eventually(lambda: desk.form.text() == "hello")


@pytest.mark.parametrize("kind", ["xrdp", "freerdp"])
def test_rdp_servers_show_the_form_to_xfreerdp(desktops, kind):
    desk, viewer = desktops(kind), desktops("tigervnc", program=None)
    desk.form.tell("status", "Seen from afar")
    viewer.spawn(
        "xfreerdp",
        *(f"/v:127.0.0.1:{desk.port}", f"/u:{desk.user}", f"/p:{desk.password}"),
        *("/cert:ignore", "/size:1024x768", "/bpp:32", "-decorations"),
    )
    x, y, width, height = BOXES["status"]
    area = np.s_[y : y + height, x : x + width]
    until(lambda: np.array_equal(viewer.screenshot()[area], desk.screenshot()[area]), 60)


def test_sshd_admits_its_key_to_a_private_home(sshds):
    need("ssh")
    sshd = sshds(MaxSessions=2)
    known = sshd.folder / "known_hosts"
    known.write_text(f"[127.0.0.1]:{sshd.port} {sshd.host_key.with_suffix('.pub').read_text()}")
    argv = ["ssh", "-F", "none", "-o", f"UserKnownHostsFile={known}", "-o", "BatchMode=yes"]
    argv += ["-i", sshd.key, "-p", str(sshd.port), f"{sshd.user}@127.0.0.1", "echo $HOME"]
    assert subprocess.check_output(argv, text=True).strip() == str(sshd.home)


@pytest.mark.parametrize("kind", ["x11vnc", "xrdp", "freerdp"])
def test_a_restarted_server_keeps_its_port_and_its_desktop(desktops, kind):
    desk = desktops(kind)
    desk.xdotool("type", "kept")
    desk.freeze()
    desk.kill()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", desk.port))
    desk.restart()
    socket.create_connection(("127.0.0.1", desk.port)).close()
    assert desk.form.text() == "kept"
