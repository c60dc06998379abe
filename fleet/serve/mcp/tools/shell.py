"""Commands, the terminal and files, over SSH."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, StrictInt, field_validator, model_validator

from fleet import actions
from fleet.inventory.host import Capability
from fleet.serve.mcp.agent import Agent
from fleet.serve.mcp.tools.base import ActingTool, LimbTool, Row


class Run(ActingTool):
    """Run a command over SSH, for its stdout, stderr and exit_code.

    Any exit code but 0 is COMMAND_FAILED, with the same fields.
    """

    tool = "dvv_run"
    needs = (Capability.RUN,)
    returns_machine_text = True

    command: str
    """For the host's shell. Each starts afresh."""
    cwd: str | None = None
    """The folder to run it in."""
    stdin: str | None = None
    """Its input."""
    become: bool | None = None
    """Run it through sudo. By default as the inventory says."""
    max_output_bytes: int = 65_536
    """How much of each stream to keep. `truncated` says if there was more."""

    async def on(self, agent: Agent, names: Sequence[str]) -> list[Row]:
        fields = self.model_dump(include={"command", "cwd", "stdin", "become"})
        return await self.perform(
            agent, names, actions.Run, **fields, max_output=self.max_output_bytes
        )


class TermSend(ActingTool):
    """Send to a lasting terminal over SSH, and get what it shows until it falls silent."""

    tool = "dvv_term_send"
    needs = (Capability.RUN,)
    returns_machine_text = True

    text: str | None = None
    """End it with a newline to press Enter."""
    bytes_hex: str | None = None
    """Instead of text, such as 03 for ctrl+c."""
    until: str | None = None
    """Wait for this text, instead of for silence."""

    @model_validator(mode="after")
    def _one_payload(self) -> Self:
        if (self.text is None) == (self.bytes_hex is None):
            raise ValueError("needs exactly one of text and bytesHex")
        return self

    async def on(self, agent: Agent, names: Sequence[str]) -> list[Row]:
        rows = await self.perform(
            agent, names, actions.Term, send=self.text, send_hex=self.bytes_hex, until=self.until
        )
        note_exits(agent, rows)
        for row in rows:
            if limb := agent.limbs.get(row["limbId"]):
                limb.answer = row["data"].get("text", "")
                for line in (self.text or "").splitlines():
                    limb.answer = limb.answer.replace(line, "")
        return rows


class TermRead(LimbTool):
    """Read the terminal's `text`, and get a `cursor` for the next read."""

    tool = "dvv_term_read"
    needs = (Capability.RUN,)
    effect = "reads"
    returns_machine_text = True

    since: int | str = 0
    """An earlier cursor. By default, all that is kept."""

    async def on(self, agent: Agent, names: Sequence[str]) -> list[Row]:
        rows = await self.perform(agent, names, actions.Term, since=self.since)
        note_exits(agent, rows)
        return rows


def note_exits(agent: Agent, rows: Sequence[Row]) -> None:
    for row in rows:
        if "exited" in row["data"] and (limb := agent.limbs.get(row["limbId"])):
            limb.shell_exited = row["data"]["exited"]


class Files(ActingTool):
    """Copy, list, make, remove or rename files over SFTP.

    Paths on the controller must be inside the server's working folder.
    """

    tool = "dvv_files"
    performs = actions.Files
    needs = (Capability.FILES_READ, Capability.FILES_WRITE)
    returns_machine_text = True

    action: Literal["list", "get", "put", "mkdir", "remove", "rename", "home"]
    """get without `to` returns contentBase64."""
    path: str | None = None
    """On the machine."""
    to: str | None = None
    """get: where on the controller. rename: the new path."""
    source: str | None = Field(default=None, alias="from")
    """put: the file on the controller."""
    content_base64: str | None = None
    """put: the content, instead of `from`."""
    mode: StrictInt | str | None = None
    """Octal as text, "755", or the bits as a number, 493."""
    recursive: bool = False
    """Remove a folder with all that is in it."""

    @field_validator("mode")
    @classmethod
    def _octal(cls, mode: int | str) -> str:
        if isinstance(mode, int) and not 0 <= mode <= 0o777:
            raise ValueError(f'must be at most 511 as a number. For octal, write "{mode}"')
        return f"{mode:03o}" if isinstance(mode, int) else mode
