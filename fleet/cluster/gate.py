"""The cluster's credential gate, as plain state.

Passwords can be told apart only under one key. So a refusal counts against every password of the
account that might be the refused one, and a further worker brings no further attempts.
"""

from __future__ import annotations

from collections.abc import Iterable

from fleet.cluster.messages import Account, Credential, Plea, Refusal, Ruling
from fleet.limb.gate import REFUSALS_TO_HALT

# A password can be changed in the middle of a run, so proof does not last.
_PROOF_SECONDS = 30.0
# A refusal may stand for years. To forget a label errs on the side of halting.
_MOST_CLEARED = 200


def rule(account: Account, plea: Plea, credential: Credential, now: float) -> Ruling:
    if plea.kind == "enter":
        return _enter(account, plea, credential, now)
    account.trying = [each for each in account.trying if each.ticket != plea.ticket]
    if plea.kind == "accepted":
        _accept(account, credential, now)
    elif plea.kind == "refused":
        _refuse(account, plea, credential)
    return Ruling()


def evict(account: Account, shard: str, now: float) -> None:
    """A sign-in that was lost with its worker may well have been refused."""
    for plea in [each for each in account.trying if each.shard == shard]:
        account.trying.remove(plea)
        if plea.credential:
            _refuse(account, plea, plea.credential)
    account.proofs = {label: each for label, each in account.proofs.items() if each[1] > now}


def _enter(account: Account, plea: Plea, credential: Credential, now: float) -> Ruling:
    against = _against(credential, account.refusals)
    halted = len(against) >= REFUSALS_TO_HALT
    if not halted and now < account.proofs.get(credential.label, ("", 0))[1]:
        return Ruling(proven=True)
    # Even when halted: the sign-in under way may be that of the corrected password.
    for other in account.trying:
        if other.ticket == plea.ticket:
            return Ruling()
        if other.credential and credential.may_be(other.credential.key, other.credential.label):
            return Ruling(blocked_by=other.shard)
    if halted:
        return Ruling(halted_by=sorted({each.worker for each in against}))
    account.trying.append(plea)
    return Ruling()


def _against(credential: Credential, refusals: Iterable[Refusal]) -> list[Refusal]:
    return [
        each
        for each in refusals
        if each.of.label == credential.label
        or not (each.of.key == credential.key or each.replaced or credential.label in each.cleared)
    ]


def _accept(account: Account, credential: Credential, now: float) -> None:
    account.proofs[credential.label] = credential.key, now + _PROOF_SECONDS
    account.refusals = [each for each in account.refusals if each.of.label != credential.label]
    for each in _against(credential, account.refusals):
        each.cleared = [*each.cleared, credential.label][-_MOST_CLEARED:]
    for each in account.refusals:
        if credential.sole and (each.of.key, each.of.site) == (credential.key, credential.site):
            each.replaced = True


def _refuse(account: Account, plea: Plea, credential: Credential) -> None:
    proofs = account.proofs.items()
    account.proofs = {
        label: each for label, each in proofs if not credential.may_be(each[0], label)
    }
    if all(each.ticket != plea.ticket for each in account.refusals):
        account.refusals.append(Refusal(plea.ticket, plea.worker, credential))
