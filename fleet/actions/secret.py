"""The `secret` setting of the actions that can enter a password."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from fleet.actions.base import Action
from fleet.actions.paths import Paths
from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.references import SecretSetting, to_ref
from fleet.limb.context import ActionContext

HOST_PASSWORD = "host.password"


class UsesSecrets(Action):
    """An action with settings that may refer to secrets."""

    folder: Annotated[str | None, Field(json_schema_extra={"internal": True})] = None
    """Where a secret's file or command starts."""

    def secret_settings(self) -> list[Any]:
        """The values of those settings."""
        raise NotImplementedError

    def located(self, paths: Paths) -> Self:
        located = super().located(paths)
        if self.folder or all(each is None for each in self.secret_settings()):
            return located
        return located.model_copy(update={"folder": str(paths.base or paths.workdir)})


class TakesSecret(UsesSecrets):
    """An action with a `secret` setting."""

    secret: Literal["host.password"] | SecretSetting | None = None
    """A reference as for `password`, or `host.password`. Its value is never shown or stored."""

    def secret_settings(self) -> list[Any]:
        return [self.secret]


def refuse_agent(context: ActionContext) -> None:
    if context.caller.agent:
        raise FleetError(Code.POLICY_DENIED, "an agent cannot use a secret", "Ask a person to.")


async def reveal(context: ActionContext, secret: Any, folder: str | None) -> str:
    """The value of an action's `secret`."""
    refuse_agent(context)
    if secret != HOST_PASSWORD:
        reference = to_ref(secret, Path(folder or "."))
    elif context.host.endpoint.password:
        reference = context.host.endpoint.password
    else:
        raise bad_request("the host has no password to type")
    with context.deadline_paused():
        return (await context.caller.secrets.resolve(reference)).reveal()
