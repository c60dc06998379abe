"""No secret passes through Temporal, and a worker gives a playbook only the permitted ones."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from fleet.actions.secret import HOST_PASSWORD
from fleet.cluster.bundle import settings_named
from fleet.cluster.messages import Bundle
from fleet.documents.text import error_at
from fleet.errors import Code, FleetError, bad_request
from fleet.inventory.host import Host, SecretRef
from fleet.inventory.references import check_secret_setting, to_ref
from fleet.inventory.secrets import Secrets, references_of
from fleet.playbook.model import Playbook, Step
from fleet.playbook.parse import has_template, placed
from fleet.redact import Secret

_BY_REFERENCE = "Name it instead, as in `secret: {env: NAME}`, and set it on the workers."
_SHORTEST_CHECKED = 8


def parse_reference(written: str) -> SecretRef:
    """Parse the value of `fleet worker --secret`."""
    source, _, name = written.partition(":")
    try:
        return to_ref(check_secret_setting({source: name}), Path.cwd())
    except ValueError:
        raise bad_request(
            "--secret takes env:NAME, file:PATH, keyring:NAME or command:COMMAND."
        ) from None


def secret_references(playbook: Playbook) -> Iterator[tuple[Step, SecretRef]]:
    """Yield the secret references in the steps. Raise if a step holds a secret's own value."""
    for step in playbook.every_step():
        # `stdin` is a secret only if it is a reference.
        inputs = [each for each in settings_named(step.fields, ["stdin"]) if isinstance(each, dict)]
        for setting in (*settings_named(step.fields, ["secret", "become_password"]), *inputs):
            if setting is None or setting == HOST_PASSWORD:
                continue
            if not isinstance(setting, dict):
                message = "this secret's own value would be stored in the cluster's history."
                raise error_at(step.place, message, _BY_REFERENCE)
            if not has_template(setting):
                yield step, to_ref(check_secret_setting(setting), step.folder)


def refuse_leaks(bundle: Bundle, variables: str, known: Iterable[Secret]) -> None:
    """Raise if a known secret would be sent, unless it is short or a plain word. This blocks."""
    values = (each.reveal() for each in known)
    checked = [value for value in values if len(value) >= _SHORTEST_CHECKED and not value.isalpha()]
    # Compare bytes, because a binary file can hold a secret too.
    spellings = {
        spelt.encode(encoding, errors="replace")
        for value in checked
        for spelt in (value, json.dumps(value)[1:-1])
        for encoding in ("utf-8", "utf-16-le", "utf-16-be", "cp1252")
    }
    contents = {"a value of -e": variables.encode()}
    contents |= {name: base64.b64decode(content) for name, content in bundle.files.items()}
    for name, content in contents.items():
        if any(spelling in content for spelling in spellings):
            message = f"{name} holds a secret, which would be stored in the cluster's history."
            raise bad_request(message, _BY_REFERENCE)


class ShardSecrets(Secrets):
    """Resolves only the secrets of the shard's hosts, and those `offered` with `--secret`."""

    def __init__(self, hosts: Iterable[Host], offered: Iterable[SecretRef]) -> None:
        super().__init__()
        self._permitted = {(each.source, each.value): each for each in offered}
        self._of_hosts = references_of(hosts)

    async def resolve(self, ref: SecretRef) -> Secret:
        return await super().resolve(ref if ref in self._of_hosts else self._offered(ref))

    async def prepare(self, playbook: Playbook) -> None:
        """Refuse a forbidden secret before any host starts, rather than half-way through."""
        for step, reference in secret_references(playbook):
            with placed(step.place):
                self._offered(reference)
        await self.learn([*self._of_hosts, *self._permitted.values()])

    def _offered(self, ref: SecretRef) -> SecretRef:
        if found := self._permitted.get((ref.source, ref.value)):
            return found
        name = "..." if ref.source in ("command", "literal") else ref.value
        raise FleetError(
            Code.POLICY_DENIED,
            f"the worker does not offer the secret {{{ref.source}: {name}}} to playbooks",
            f"Start the site's workers with --secret {ref.source}:{name}",
        )
