"""What only real logons show."""

import psutil

from fleet import Screen
from tests.support.driving import cli, inventory_of, opened, playbook_of
from tests.support.waiting import eventually
from tests.transport.test_routes import done

GREETING = "exec xterm -fa Mono -fs 24 -e 'echo Good morning; read line'"


def test_a_session_outlasts_its_connection_and_a_logoff_makes_room_for_a_new_one(logons, tmp_path):
    inventory = inventory_of(tmp_path, desk=logons.add_user("sam", GREETING))
    playbook = playbook_of(tmp_path, "steps: [{wait: {text: Good morning}, timeout: 90s}]")
    for sessions in (1, 1, 2):
        if sessions == 2:
            assert logons.logged_on("sam")
            logons.log_off("sam")
        played = cli("play", playbook, "-i", inventory)
        assert played.returncode == 0, played.stdout + played.stderr
        assert len(logons.sessions("sam")) == sessions


async def test_a_whole_desktop_does_not_pass_for_a_remote_app(logons, tmp_path):
    desk = logons.add_user("remy", GREETING) | {"remote_app": "||till"}
    error = (await done(tmp_path, Screen(), desk=desk))["desk"].error
    assert "did not start ||till" in error.message


async def test_a_start_program_runs_instead_of_the_desktop(logons, tmp_path):
    def started():
        everyone = psutil.process_iter(["name", "username"])
        return [each for each in everyone if each.info == {"name": "xeyes", "username": "pia"}]

    async with opened(tmp_path, desk=logons.add_user("pia") | {"program": "/usr/bin/xeyes"}):
        [program] = await eventually(started, 60)
    program.terminate()
    assert logons.sessions("pia") == []
