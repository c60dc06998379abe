import anyio
import keyring
import pytest

from fleet.errors import FleetError
from fleet.inventory.references import to_ref
from fleet.inventory.secrets import Secrets


async def test_each_source(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEET_TEST_PW", "pw-from-env")
    (tmp_path / "pw").write_bytes(" pw-from-file \r\n".encode("utf-16"))
    monkeypatch.setattr(keyring, "get_password", lambda service, user: f"pw-{service}-{user}")
    for setting, value in [
        ("pw-literal", "pw-literal"),
        ({"env": "FLEET_TEST_PW"}, "pw-from-env"),
        ({"file": "pw"}, " pw-from-file "),
        ({"command": "cat pw"}, " pw-from-file "),
        ({"keyring": "vdi"}, "pw-fleet-vdi"),
        ({"keyring": "corp/ann"}, "pw-corp-ann"),
    ]:
        assert (await Secrets().resolve(to_ref(setting, tmp_path))).reveal() == value


@pytest.mark.parametrize("outcome", ["echo pw-shared", "exit 3"])
async def test_many_hosts_run_a_command_once(tmp_path, outcome):
    secrets, ref = Secrets(), to_ref({"command": f"echo >> calls; {outcome}"}, tmp_path)
    answers = []

    async def ask():
        try:
            answers.append((await secrets.resolve(ref)).reveal())
        except FleetError as error:
            answers.append(error.message)

    async with anyio.create_task_group() as tasks:
        for _ in range(50):
            tasks.start_soon(ask)
    assert (answers, (tmp_path / "calls").read_text()) == ([answers[0]] * 50, "\n")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"env": "FLEET_TEST_UNSET"}, "{env: FLEET_TEST_UNSET}: that variable is not set"),
        ({"file": "gone"}, "gone: no such file"),
        ({"command": "true"}, "{command: true}: it is empty"),
        (
            {"command": "echo hunter2; echo hunter2 >&2; exit 3"},
            "{command: echo ...}: it exited with status 3",
        ),
        ({"command": "exec yes"}, "more than 1 MB"),
    ],
)
async def test_errors_name_the_reference_and_not_the_secret(tmp_path, setting, message):
    with pytest.raises(FleetError) as raised:
        await Secrets().resolve(to_ref(setting, tmp_path))
    assert message in raised.value.message
    assert "hunter2" not in raised.value.message


async def test_a_command_that_hangs_is_given_up(tmp_path):
    # The loop is a child of the shell, and holds the output open until its next write fails.
    ref = to_ref({"command": "(while echo; do sleep 0.1; done); true"}, tmp_path)
    with pytest.raises(FleetError, match=r"no answer within 0\.3 s"):
        await Secrets(timeout=0.3).resolve(ref)
