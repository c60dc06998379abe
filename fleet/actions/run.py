"""Running one command on the machine."""

from __future__ import annotations

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from fleet.actions.model import shortened
from fleet.actions.secret import UsesSecrets, reveal
from fleet.documents.fields import Text
from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.host import Capability
from fleet.inventory.references import SecretSetting
from fleet.limb.context import ActionContext
from fleet.limb.gate import account_of
from fleet.redact import Secret, scrub_cut
from fleet.transport.base import Completed, Sudo
from fleet.transport.windows import cannot_quote, is_windows, quoting_is_unknown

_NOT_UTF_8 = (
    "the output is not UTF-8: run `chcp` on the machine, and set the host's `encoding` "
    "to that code page, such as cp850"
)


def _codes(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, int) else value


class Run(UsesSecrets):
    """Run a command over SSH or WinRM."""

    verb = "run"
    short = ("command",)
    joins_arguments = True
    uses_shell = True
    may_change_machine = True

    command: Annotated[Text, Field(min_length=1)]
    """Gives `data.stdout`, `stderr`, `exit_code`, `signal` and `truncated`."""
    cwd: Text | None = None
    """The folder to run it in."""
    env: dict[str, Text] = Field(default_factory=dict)
    """Environment variables to add."""
    stdin: SecretSetting | None = None
    """Its input, which is otherwise empty: text, or a reference as for `password`."""
    become: bool | None = None
    """Whether to run it through sudo. By default the host's `become`."""
    become_user: Annotated[Text, Field(min_length=1)] | None = None
    """The user for `become`. By default the host's `become_user`, or root."""
    become_password: Literal["host.password"] | SecretSetting | None = None
    """sudo's password: a reference, or `host.password`. By default the host's."""
    ok: Annotated[
        tuple[int, ...], BeforeValidator(_codes, json_schema_input_type=int | list[int])
    ] = (0,)
    """The exit codes that count as success."""
    max_output: Annotated[int, Field(ge=0, le=100_000_000)] = 1_000_000
    """How many bytes of each stream to keep."""
    has_quoted_values: Annotated[bool, Field(json_schema_extra={"internal": True})] = False
    """Whether a playbook quoted values in `command` for the host's `shell`."""

    @classmethod
    def output(cls, data: dict[str, Any], *, failed: bool) -> str:
        streams = [data.get(name, "").rstrip("\n") for name in ("stdout", "stderr")]
        return "\n".join(filter(None, [*streams, "(output cut short)" * data.get("truncated", 0)]))

    def may_repeat_after(self, data: dict[str, Any]) -> bool:
        return data.get("exit_code") is not None

    def secret_settings(self) -> list[Any]:
        return [self.become_password, self.stdin if isinstance(self.stdin, dict) else None]

    def needs(self) -> set[Capability]:
        return {Capability.RUN}

    def detail(self) -> str:
        return shortened(self.command, 200)

    async def perform(self, context: ActionContext) -> None:
        shell, endpoint = await context.shell(), context.shell_channel.endpoint
        if self.has_quoted_values and quoting_is_unknown(shell, endpoint):
            raise cannot_quote("the values in this command")
        stdin = self.stdin
        if isinstance(stdin, dict):
            stdin = await reveal(context, stdin, self.folder)
        if sudo := await self._sudo(context):
            shell = shell.through(sudo)
            context.note(f"as {sudo.user}")
        await context.commit()
        count_as_unsent = context.checkpoint()
        try:
            done = await shell.run(
                self.command,
                cwd=self.cwd,
                env=self.env or None,
                stdin=None if stdin is None else stdin.encode(errors="replace"),
                timeout=max(context.remaining, 0.1),
                max_output=self.max_output,
                sending=context.sending,
            )
        except FleetError:
            # It raises only when nothing ran.
            count_as_unsent()
            raise
        whole = done.ended == "exited" and not done.truncated
        context.data.update(
            stdout=done.stdout if whole else scrub_cut(done.stdout),
            stderr=done.stderr if whole else scrub_cut(done.stderr),
            exit_code=done.exit_code,
            signal=done.signal,
            truncated=done.truncated,
        )
        if is_windows(shell) and not endpoint.encoding and "\ufffd" in done.stdout + done.stderr:
            context.warn([_NOT_UTF_8])
        if done.ended not in ("unconfirmed", "lost"):
            context.mark_arrived()
        if error := self._fault(done):
            raise error
        context.mark_verified()

    async def _sudo(self, context: ActionContext) -> Sudo | None:
        endpoint = context.shell_channel.endpoint
        if context.caller.agent and (self.become_user or (self.become and not endpoint.become)):
            hint = "The inventory decides that, with the host's `become`."
            raise FleetError(Code.POLICY_DENIED, "an agent cannot choose to use sudo", hint)
        if not (endpoint.become if self.become is None else self.become):
            if self.become is None and (self.become_user or self.become_password):
                message = "`become_user` and `become_password` do nothing without `become`"
                raise bad_request(message, "Set `become: true` on the step or the host.")
            return None
        user = self.become_user or endpoint.become_user or "root"
        if self.become_password is not None:
            password = Secret(await reveal(context, self.become_password, self.folder))
        elif endpoint.become_password:
            with context.deadline_paused():
                password = await context.caller.secrets.resolve(endpoint.become_password)
        else:
            return Sudo(user)
        gate = partial(context.step.gate.sign_in, account_of(endpoint), password)
        return Sudo(user, password, gate)

    def _fault(self, done: Completed) -> FleetError | None:
        late = f"the command ran past its {self.timeout:g} s"
        if done.ended == "lost":
            return FleetError(Code.LIMB_GONE, "the link broke while the command ran")
        if done.ended == "unconfirmed":
            return FleetError(Code.TIMEOUT, f"{late} and was signalled, but its end was not seen")
        if done.ended == "killed":
            return FleetError(Code.TIMEOUT, f"{late} and was stopped")
        if done.exit_code in self.ok:
            return None
        if done.exit_code is None and not done.signal:
            return FleetError(
                Code.OUTCOME_UNKNOWN, "the command ended, but the server did not say how"
            )
        how = f"on signal {done.signal}" if done.signal else f"with exit code {done.exit_code}"
        last_words = shortened(done.stderr.strip().rpartition("\n")[2], 200)
        return FleetError(
            Code.COMMAND_FAILED, f"the command ended {how}" + (last_words and f": {last_words}")
        )
