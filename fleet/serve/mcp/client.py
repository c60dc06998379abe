"""The program that made the current call: how it reads replies, and how it asks its person."""

from __future__ import annotations

import json
import secrets
from collections.abc import MutableMapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp_types.version import is_version_at_least

from fleet.errors import Code, FleetError
from fleet.redact import printable, scrub
from fleet.report.folding import ranges
from fleet.serve.mcp.policy import AgentPolicy

Context = ServerRequestContext[Any, Any]

TEXT_CLIENTS = ("codex-mcp-client", "claude-code")
"""Given `structuredContent`, these show it to their model in place of the text and pictures."""

# From this version on a server sends no requests. It returns its question, and is called again.
_ASKS_BY_RETURNING = "2026-07-28"
_LONGEST_QUOTE = 2000
# Some clients accept a form with no fields by themselves, so the person must set one.
_FORM = {
    "type": "object",
    "properties": {"allow": {"type": "boolean", "title": "Allow this", "default": False}},
    "required": ["allow"],
}


class Question(NamedTuple):
    """An answer holds for exactly this call, on these machines."""

    tool: str
    arguments: str
    names: tuple[str, ...]
    playbook: str

    def __str__(self) -> str:
        parts = [
            f"An agent wants to act on {len(self.names):,} machines: "
            + _quoted(", ".join(ranges(self.names))),
            f"{self.tool} {_quoted(self.arguments)}",
            _quoted(self.playbook),
        ]
        return "\n\n".join(filter(None, parts))


class MustAsk(Exception):
    """Ends a call that the client must make again, with the person's answer."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        self.result = result


@dataclass(frozen=True, slots=True)
class Client:
    context: Context
    call: types.CallToolRequestParams
    policy: AgentPolicy
    open_questions: MutableMapping[str, Question]
    """The agent's questions that were returned and not yet answered, by their `requestState`."""

    @property
    def reads_only_text(self) -> bool:
        if self.policy.replies:
            return self.policy.replies == "text"
        given = self.context.session.client_params
        return given is not None and given.client_info.name in TEXT_CLIENTS

    async def confirm(self, names: Sequence[str], playbook: str = "") -> None:
        """Raise unless these machines are few, or the person allows this call to change them."""
        most = self.policy.confirm_above
        if most is None or len(names) <= most:
            return
        arguments = json.dumps(self.call.arguments, ensure_ascii=False, sort_keys=True)
        answer = await self._ask(Question(self.call.name, arguments, tuple(names), playbook))
        if answer is None:
            why = "this client cannot ask them"
        elif answer.action == "accept" and (answer.content or {}).get("allow") is True:
            return
        else:
            why = "it was not given"
        raise FleetError(
            Code.POLICY_DENIED,
            f"acting on {len(names)} machines needs a person's approval (--confirm-above {most}), "
            f"and {why}. Nothing was sent",
            "Tell the person what you meant to do. Do not split it into smaller calls. "
            "You can still look, with dvv_group_screen.",
        )

    async def _ask(self, question: Question) -> types.ElicitResult | None:
        session = self.context.session
        can = session.client_capabilities.elicitation if session.client_capabilities else None
        if can is None or (can.form is None and can.url is not None):
            return None
        if is_version_at_least(self.context.protocol_version, _ASKS_BY_RETURNING):
            return self._answer_to(question)
        try:
            return await session.elicit_form(str(question), _FORM, self.context.request_id)
        except (MCPError, ValueError):  # It sent an error, or something that is no answer.
            return None

    def _answer_to(self, question: Question) -> types.ElicitResult:
        """The answer that came with this call. Each counts once, and only for its own question."""
        asked = self.open_questions.pop(self.call.request_state or "", None)
        answer = (self.call.input_responses or {}).get("confirm")
        if asked == question and isinstance(answer, types.ElicitResult):
            return answer
        self.open_questions[state := secrets.token_urlsafe(16)] = question
        form = types.ElicitRequestFormParams(message=str(question), requested_schema=_FORM)
        requests: types.InputRequests = {"confirm": types.ElicitRequest(params=form)}
        raise MustAsk(types.InputRequiredResult(input_requests=requests, request_state=state))


CLIENT: ContextVar[Client] = ContextVar("client")
"""Set for each call, because one token's calls may come from several programs."""


def _quoted(text: str) -> str:
    text = "\n".join(map(printable, scrub(text).splitlines()))
    more = len(text) - _LONGEST_QUOTE
    return text if more <= 0 else f"{text[:_LONGEST_QUOTE]} ... and {more:,} more characters"
