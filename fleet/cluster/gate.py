"""The lock service's rules for the credential gate.

Workers with different keys cannot compare their passwords. So a refusal counts against every
password of the account that might be the same, and more workers do not get more attempts.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from fleet.cluster.messages import Account, Credential, LockReply, LockRequest, Refusal
from fleet.limb.gate import ACCOUNTS_TO_HALT, PROOF_SECONDS, RECENT_SECONDS, REFUSALS_TO_HALT

# A refusal can stay for years, so its list is limited. Forgetting a label can only cause a halt.
_MOST_CLEARED = 200


def answer(account: Account, request: LockRequest, credential: Credential, now: float) -> LockReply:
    if request.kind == "enter":
        return _enter(account, request, credential, now)
    account.trying = [each for each in account.trying if each.ticket != request.ticket]
    if request.kind == "accepted":
        _accept(account, credential, now)
    elif request.kind == "unconfirmed":
        account.refusals = [
            each for each in account.refusals if not (each.unanswered and each.of == credential)
        ]
    elif request.kind in ("refused", "unanswered"):
        _refuse(account, request, credential, now)
    return LockReply()


def across_accounts(
    accounts: Mapping[str, Account], request: LockRequest, credential: Credential
) -> LockReply | None:
    """Apply the rule for a password that many accounts use. None lets the request go on."""
    label = credential.across_accounts
    if not label or request.kind not in ("enter", "accepted"):
        return None
    refusals = [
        each
        for account in accounts.values()
        for each in account.refusals
        if each.of.across_accounts == label and not each.unanswered
    ]
    if request.kind == "accepted":
        for each in refusals:
            each.of = replace(each.of, across_accounts="")
        return None
    refused_for = sorted({each.of.account for each in refusals})
    trying = [
        each.shard
        for name, account in accounts.items()
        for each in account.trying
        if name != credential.account
        and each.credential
        and each.credential.across_accounts == label
    ]
    if len(refused_for) + len(trying) < ACCOUNTS_TO_HALT:
        return None
    return LockReply(blocked_by=trying[0]) if trying else LockReply(refused_for=refused_for)


def evict(account: Account, shard: str, now: float) -> None:
    """Count a lost shard's unfinished sign-ins as refusals, because they may have been refused."""
    for request in [each for each in account.trying if each.shard == shard]:
        account.trying.remove(request)
        if request.credential:
            _refuse(account, request, request.credential, now)
    account.proofs = {label: each for label, each in account.proofs.items() if each[1] > now}


def _enter(account: Account, request: LockRequest, credential: Credential, now: float) -> LockReply:
    against = _against(credential, account.refusals)
    halted = len(against) >= REFUSALS_TO_HALT
    if not halted and now < account.proofs.get(credential.label, ("", 0))[1]:
        return LockReply(proven=True)
    # Wait even if halted, because the sign-in under way may prove a corrected password.
    if any(each.ticket == request.ticket for each in account.trying):
        return LockReply()
    if account.trying:
        return LockReply(blocked_by=account.trying[0].shard)
    if halted:
        return LockReply(halted_by=sorted({each.worker for each in against}))
    recent = sorted(each.at for each in account.refusals if each.at)[-REFUSALS_TO_HALT:]
    if len(recent) == REFUSALS_TO_HALT and (left := recent[0] + RECENT_SECONDS - now) > 0:
        return LockReply(account_halted_for=left)
    account.trying.append(request)
    return LockReply()


def _against(credential: Credential, refusals: Iterable[Refusal]) -> list[Refusal]:
    return [
        each
        for each in refusals
        if each.of.label == credential.label
        or not (each.of.key == credential.key or each.replaced or credential.label in each.cleared)
    ]


def _accept(account: Account, credential: Credential, now: float) -> None:
    account.proofs[credential.label] = credential.key, now + PROOF_SECONDS
    account.refusals = [each for each in account.refusals if each.of.label != credential.label]
    for each in _against(credential, account.refusals):
        each.cleared = [*each.cleared, credential.label][-_MOST_CLEARED:]
    for each in account.refusals:
        each.at = 0.0
        if credential.sole and (each.of.key, each.of.site) == (credential.key, credential.site):
            each.replaced = True


def _refuse(account: Account, request: LockRequest, credential: Credential, now: float) -> None:
    proofs = account.proofs.items()
    account.proofs = {
        label: each for label, each in proofs if not credential.may_be(each[0], label)
    }
    if all(each.ticket != request.ticket for each in account.refusals):
        account.refusals.append(
            Refusal(
                request.ticket,
                request.worker,
                credential,
                at=now,
                unanswered=request.kind != "refused",
            )
        )
