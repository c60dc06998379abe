import hashlib
import os

import anyio
import asyncssh
import pytest

from fleet.errors import Code, FleetError
from tests.support.waiting import eventually

FREELY = {"sending": lambda: None}


@pytest.fixture
async def files(shell):
    return await shell.files()


@pytest.fixture
def far(tmp_path):
    (tmp_path / "far").mkdir()
    return tmp_path / "far"


@pytest.fixture
def near(tmp_path):
    (tmp_path / "near").mkdir()
    return tmp_path / "near"


async def code_of(attempt):
    with pytest.raises(FleetError) as caught:
        await attempt
    return caught.value.code


def mode(path):
    return path.stat().st_mode & 0o7777


def tree(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


@pytest.mark.parametrize("size", [0, 1, 131_072, 5_000_001])
async def test_there_and_back_and_equal_is_skipped(files, near, far, size):
    data = os.urandom(size)
    (near / "a [1]*").write_bytes(data)
    there = far / "a [1]*"
    same = {"bytes": size, "sha256": hashlib.sha256(data).hexdigest()}
    put = await files.put(near / "a [1]*", str(far), **FREELY)
    assert put == {"changed": True, "path": str(there), **same}
    assert tree(far) == {there.name: data}
    assert not (await files.put(data, str(there), sending=pytest.fail))["changed"]
    back = near / "back"
    assert await files.get(str(there), back) == {"changed": True, "path": str(back), **same}
    inode = back.stat().st_ino
    assert not (await files.get(str(there), back))["changed"]
    assert (back.stat().st_ino, tree(near)) == (inode, {"back": data, there.name: data})


async def test_replacing_is_atomic_and_keeps_modes_and_links(files, near, far):
    for folder in (near, far):
        (folder / "real").write_text("old")
        (folder / "real").chmod(0o751)
        (folder / "link").symlink_to("real")
    with (far / "real").open() as reader:
        await files.put(b"new", str(far / "link"), **FREELY)
        assert reader.read() == "old"
    await files.get(str(far / "link"), near / "link")
    for folder in (near, far):
        assert (folder / "link").is_symlink()
        assert ((folder / "real").read_text(), mode(folder / "real")) == ("new", 0o751)
    assert (await files.put(b"new", str(far / "real"), 0o600, **FREELY))["changed"]
    assert mode(far / "real") == 0o600


@pytest.mark.parametrize("allowed", [0, 1])
async def test_a_put_that_is_stopped_changes_nothing(files, far, allowed):
    (far / "a").write_text("old")
    turns = iter(range(9))

    def sending():
        if next(turns) >= allowed:
            raise FleetError(Code.LEASE_REVOKED, "a person took over")

    assert await code_of(files.put(b"new", str(far / "a"), sending=sending)) == Code.LEASE_REVOKED
    assert tree(far) == {"a": b"old"}


async def test_a_cancelled_put_clears_up(files, far):
    with anyio.CancelScope() as scope:
        await files.put(bytes(30_000_000), str(far / "a"), sending=scope.cancel)
    assert scope.cancelled_caught
    await files.list(str(far))
    await eventually(lambda: not tree(far))


async def test_folders(files, near, far, tmp_path):
    source = near / "app"
    (source / "empty").mkdir(parents=True)
    (source / "sub").mkdir()
    (source / "sub" / os.fsdecode(b"caf\xe9")).write_text("1")
    (source / "run").write_text("22")
    (source / "run").chmod(0o755)
    for changed in (True, False):
        put = await files.put(source, str(far / "copy"), **FREELY)
        assert (put["changed"], put["files"], put["bytes"]) == (changed, 2, 3)
        assert (await files.get(str(far / "copy"), tmp_path / "back"))["changed"] == changed
    assert tree(far / "copy") == tree(tmp_path / "back") == tree(source)
    assert mode(tmp_path / "back" / "run") & 0o100
    assert (await files.put(source, f"{far}/new/", **FREELY))["path"] == f"{far}/new/app"
    assert (await files.get(f"{far}/copy/run", f"{near}/new/"))["path"] == f"{near}/new/run"


async def test_no_link_leads_a_get_outside(files, near, far, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (far / "link").symlink_to(outside)
    assert (await files.get(str(far), near))["skipped"] == [str(far / "link")]
    (far / "sub").mkdir()
    (far / "sub" / "a").write_text("x")
    (near / "sub").symlink_to(outside)
    assert await code_of(files.get(str(far), near)) == Code.COMMAND_FAILED
    assert tree(outside) == {}


async def test_no_name_leads_a_get_outside(reach, scripted, near, far):
    class Misnaming(asyncssh.SFTPServer):
        async def scandir(self, path):
            yield asyncssh.SFTPName(b"../a", attrs=asyncssh.SFTPAttrs(permissions=0o100644))

    (far / "sub").mkdir()
    (far / "a").write_text("x")
    shell = await reach(await scripted(sftp_factory=lambda chan: Misnaming(chan, bytes(far))))
    assert await code_of((await shell.files()).get("/sub", near / "in")) == Code.COMMAND_FAILED
    assert tree(near) == {}


async def test_a_put_that_arrives_damaged_replaces_nothing(reach, scripted, far):
    class Damaging(asyncssh.SFTPServer):
        def write(self, file, offset, data):
            return super().write(file, offset, data.upper())

    (far / "a").write_text("old")
    shell = await reach(await scripted(sftp_factory=lambda chan: Damaging(chan, bytes(far))))
    assert await code_of((await shell.files()).put(b"new", "a", **FREELY)) == Code.NOT_VERIFIED
    assert tree(far) == {"a": b"old"}


async def test_the_small_operations(files, sshd):
    assert await files.home() == str(sshd.home)
    assert (await files.mkdir("~/x/y", 0o700, **FREELY))["changed"]
    assert not (await files.mkdir("x/y/", sending=pytest.fail))["changed"]
    await files.put(b"abc", "x/a", 0o640, **FREELY)
    listed = [(each["name"], each["type"], each["mode"]) for each in await files.list("~/x")]
    assert listed == [("a", "file", "0640"), ("y", "folder", "0700")]
    await files.rename("x/a", "x/y", **FREELY)
    assert await files.read("x/y/a", 3) == (sshd.home / "x/y/a").read_bytes() == b"abc"
    assert await code_of(files.read("x/y/a", 2)) == Code.BAD_REQUEST
    (sshd.home / "link").symlink_to("x")
    await files.remove("link/", True, **FREELY)
    assert await code_of(files.remove("x", **FREELY)) == Code.COMMAND_FAILED
    assert await code_of(files.remove("~/", True, sending=pytest.fail)) == Code.BAD_REQUEST
    assert (sshd.home / "x/y/a").exists()
    await files.remove("x", True, **FREELY)
    assert not (sshd.home / "x").exists()


async def test_refusals(files, near, far):
    none = str(far / "none")
    for attempt in (
        files.get(none, near),
        files.read(none, 1),
        files.list(none),
        files.remove(none, **FREELY),
        files.rename(none, "b", **FREELY),
        files.put(near / "none", str(far), **FREELY),
        files.put(b"", f"{none}/a", **FREELY),
    ):
        assert await code_of(attempt) == Code.NOT_FOUND
    os.mkfifo(far / "pipe")
    (far / "a").touch()
    for attempt in (
        files.get(f"{far}/pipe", near),
        files.put(b"", f"{far}/pipe", **FREELY),
        files.mkdir(f"{far}/a", **FREELY),
        files.rename(f"{far}/pipe", f"{far}/a", **FREELY),
    ):
        assert await code_of(attempt) == Code.COMMAND_FAILED


async def test_a_server_with_only_sftp_and_one_without(reach, sshds, far):
    server = sshds(ForceCommand="internal-sftp")
    files = await (await reach(server.endpoint)).files()
    await files.put(b"x", f"{far}/a", **FREELY)
    assert tree(far) == {"a": b"x"}
    server.kill()
    assert await code_of(files.list(str(far))) == Code.LIMB_GONE
    shell = await reach(sshds(Subsystem=None).endpoint)
    assert await code_of(shell.files()) == Code.COMMAND_FAILED


async def test_idle_files_give_way_to_a_command(reach, sshds, far):
    shell = await reach(sshds(MaxSessions=1).endpoint)
    files = await shell.files()
    await shell.run(f"echo x > {far}/a", timeout=60, **FREELY)
    assert await files.read(f"{far}/a", 9) == b"x\n"
