import base64
import json

from fleet.inventory.host import EVERYTHING
from fleet.lab.inventory import write_inventory
from tests.serve.mcp.calls import in_process

MARKED = "Zq7marked"


async def test_no_tool_result_holds_a_password(desktops, sshds, tmp_path, monkeypatch):
    desk, sshd = desktops("tigervnc", password=MARKED), sshds()
    monkeypatch.setenv("MARKED", MARKED)
    host = {**desk.settings, "password": {"env": "MARKED"}, "ssh": sshd.settings}
    inventory = write_inventory(
        tmp_path / "inventory.yaml", {"desk": {**host, "vars": {"note": MARKED}}}
    )
    file = sshd.folder / f"{MARKED}.txt"
    file.write_text(f"it is {MARKED}\n")
    cat = f"cat {sshd.folder}/Z*.txt"
    desk.form.tell("status", MARKED)

    async with in_process(inventory, allow=EVERYTHING) as dvv:
        group = {"groupId": (await dvv.group_open(pattern="all"))["groupId"]}
        desk.set_clipboard(MARKED)
        told = {"assert": "false", "message": "{{ said.stdout }}"}
        echoes = [
            await dvv.run(command=cat),
            await dvv.run(command=cat, maxOutputBytes=12),
            await dvv.refusal("run", command=f"{cat} >&2; exit 1"),
            await dvv.term_send(text=f"{cat}\n", until="it is"),
            await dvv.term_read(),
            await dvv.files(action="list", path=str(sshd.folder)),
            await dvv.refusal("files", action="get", path=f"{file}.missing"),
            await dvv.group_run(**group, action="run", arguments={"command": cat}),
            await dvv.refusal("plan", steps=[{"run": cat, "register": "said"}, told]),
            await dvv.refusal("open", hostId=MARKED),
        ]
        fetched = await dvv.files(action="get", path=str(file))
        others = [
            await dvv.hosts(),
            await dvv.status(),
            await dvv.clipboard(action="get"),
            await dvv.group_run(**group, action="read", arguments={"words": True}),
            await dvv.wait(until="text", text="Zq7 lacking", timeoutMs=1),
            await dvv.refusal("plan", steps=[{"type": "{{ note | reverse }}"}]),
        ]
    assert base64.b64decode(fetched["contentBase64"]) == b"it is [secret]\n"
    for answer in echoes:
        assert "[secret]" in answer.text
    for answer in (*echoes, fetched, *others):
        assert MARKED[:6] not in answer.text + json.dumps(answer)
