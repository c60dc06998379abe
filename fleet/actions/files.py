"""Files, over SFTP or WinRM."""

from __future__ import annotations

import base64
import re
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import anyio
from pydantic import Base64Encoder, BeforeValidator, Field, model_validator

from fleet.actions.base import Action
from fleet.actions.model import Accepts, LocalPath, default, shortened
from fleet.actions.paths import Paths, safe_name
from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.host import Capability
from fleet.limb.context import ActionContext
from fleet.redact import scrub
from fleet.transport.base import Files as Sftp
from fleet.transport.base import ReportsProgress

_INLINE_BYTES = 4_000_000


def _octal(value: Any) -> Any:
    digits = str(value).removeprefix("0o")
    if not re.fullmatch("0?[0-7]{3,4}", digits):
        raise ValueError("must be octal permissions, such as 644 or 0755")
    return digits


class Files(Action):
    """Copy, list, make, remove or rename files over SFTP or WinRM."""

    verb = "files"
    short = ("action",)
    more_arguments = ("source", "to")
    uses_shell = True
    may_change_machine = True

    action: Literal["put", "get", "list", "mkdir", "remove", "rename", "home"]
    """`put` and `get` skip what is already equal, and replace atomically."""
    path: Accepts[LocalPath | None, PathLike[str]] = default(None)
    """The path on the machine. It may stand for whichever of `from` and `to` is there."""
    source: Accepts[LocalPath | None, PathLike[str]] = default(Field(None, alias="from"))
    """What to put (on the controller), or to get or rename (on the machine)."""
    to: Accepts[LocalPath | None, PathLike[str]] = default(None)
    """Where to put or rename (on the machine), or to get (on the controller)."""
    mode: Annotated[str, BeforeValidator(_octal, json_schema_input_type=str | int)] | None = None
    """Permissions in octal, for put and mkdir."""
    recursive: bool = False
    """Remove a folder with all that is in it."""
    content_base64: str | None = None
    """What to put, instead of `from`. A `get` without `to` gives the same in its data."""

    @model_validator(mode="after")
    def _has_its_paths(self) -> Self:
        if self.action == "put" and (self.source is None) == (self.content_base64 is None):
            raise ValueError("needs `from` to put, or else `content_base64`")
        if self.action == "rename" and not self.to:
            raise ValueError("needs `to` to rename")
        if not self._remote and self.action not in ("list", "home"):
            raise ValueError(f"needs the `path` on the machine to {self.action}")
        if self.content_base64 is not None:
            Base64Encoder.decode(self.content_base64.encode())
        return self

    @property
    def _remote(self) -> str:
        if self.action == "put":
            return self.to or self.path or ""
        return self.source or self.path or ""

    @property
    def changes_machine(self) -> bool:
        return self.action in ("put", "mkdir", "remove", "rename")

    def needs(self) -> set[Capability]:
        return {Capability.FILES_WRITE if self.changes_machine else Capability.FILES_READ}

    def detail(self) -> str:
        return shortened(f"{self.action} {self._remote}", 200)

    def located(self, paths: Paths) -> Self:
        located = super().located(paths)
        if self.action == "put" and self.source:
            source = paths.to_read(self.source)
            _refuse_trees(paths, source)
            return located.model_copy(update={"source": str(source)})
        if self.action == "get" and self.to:
            target = paths.to_write(self.to)
            into = "/" if self.to.endswith(("/", "\\")) or target.is_dir() else ""
            if into:
                landing = paths.to_write(target / Path(self._remote).name)
                for kept in paths.forbidden:  # A fetched folder could hold a file of that name.
                    if kept.is_relative_to(landing):
                        paths.to_write(kept)
            return located.model_copy(update={"to": f"{target}{into}"})
        return located

    def for_one_of_many(self, host: str) -> Self:
        if self.action != "get" or not self.to:
            return self
        return self.model_copy(update={"to": f"{Path(self.to) / safe_name(host)}/"})

    async def perform(self, context: ActionContext) -> None:
        if self.action == "put" and self.source and not Path(self.source).exists():
            raise bad_request(f"{self.source}: there is no such file to put")
        files = await (await context.shell()).files()
        if self.changes_machine:
            await context.commit()
        try:
            context.data.update(await self._transfer_in_time(context, files))
        except FleetError as error:
            # A refusal is an answer. Only a broken or silent link leaves it open what happened.
            if error.code not in (Code.LIMB_GONE, Code.TIMEOUT):
                context.mark_arrived()
            raise
        context.mark_arrived()
        context.mark_verified(self.changes_machine or self.action == "get")

    async def _transfer_in_time(self, context: ActionContext, files: Sftp) -> dict[str, Any]:
        """A timeout that the user set covers the whole transfer. The default one counts silence."""
        if "timeout" in self.model_fields_set or not isinstance(files, ReportsProgress):
            return await self._transfer(context, files)

        def renew() -> None:
            silence.deadline = anyio.current_time() + self.timeout

        silence = anyio.move_on_after(self.timeout)
        with context.deadline_paused(), silence, files.reporting(renew):
            return await self._transfer(context, files)
        raise FleetError(Code.TIMEOUT, f"the transfer made no progress for {self.timeout:g} s")

    async def _transfer(self, context: ActionContext, files: Sftp) -> dict[str, Any]:
        remote, mode = self._remote, int(self.mode, 8) if self.mode else None
        match self.action:
            case "put":
                inline = base64.b64decode(self.content_base64 or "")
                content = Path(self.source) if self.source else inline
                return await files.put(content, remote, mode, sending=context.sending)
            case "get":
                if self.to:
                    return await files.get(remote, self.to)
                return _inline(await files.read(remote, _INLINE_BYTES))
            case "list":
                return {"entries": await files.list(remote or ".")}
            case "home":
                return {"path": await files.home()}
            case "mkdir":
                return await files.mkdir(remote, mode, sending=context.sending)
            case "remove":
                return await files.remove(remote, self.recursive, sending=context.sending)
            case "rename":
                return await files.rename(remote, self.to or "", sending=context.sending)


def _inline(content: bytes) -> dict[str, Any]:
    # Base64 would hide a secret from the scrubbing that every result gets.
    text = scrub(content.decode(errors="surrogateescape"))
    scrubbed = text.encode(errors="surrogateescape")
    return {
        "content_base64": base64.b64encode(scrubbed).decode(),
        "bytes": len(content),
        "scrubbed": scrubbed != content,
    }


def _refuse_trees(paths: Paths, source: Path) -> None:
    """A confined caller may put a folder only if it may read all that is in it."""
    if paths.confined and source.is_dir():
        for inside in source.rglob("*"):
            paths.to_read(inside)
