"""What all the runs of a cluster share, as plain state: machines, and the credential gate."""

from __future__ import annotations

from fleet.cluster import gate
from fleet.cluster.messages import Account, Plea, Ruling, WardenState


def rule(state: WardenState, plea: Plea, now: float) -> Ruling:
    """A hold has no deadline. It ends when it is freed, or its shard is known to be over."""
    if credential := plea.credential:
        account = state.accounts.setdefault(credential.account, Account())
        return gate.rule(account, plea, credential, now)
    match plea.kind:
        case "take":
            return _take(state, plea)
        case "reset":
            reset = [name for name in plea.keys if state.accounts.get(name, Account()).refusals]
            for name in reset:
                state.accounts[name].refusals = []
            return Ruling(reset=reset)
        case "evict":
            for account in state.accounts.values():
                gate.evict(account, plea.shard, now)
            accounts = state.accounts.items()
            state.accounts = {name: each for name, each in accounts if each != Account()}
    _free(state, plea)
    return Ruling()


def _take(state: WardenState, plea: Plea) -> Ruling:
    for key, owner in plea.keys.items():
        if (holds := state.holds.get(key)) and holds[0][2] != owner:
            return Ruling(blocked_by=holds[0][0])
    for key, owner in plea.keys.items():
        holds = state.holds.setdefault(key, [])
        if (plea.shard, plea.ticket, owner) not in holds:
            holds.append((plea.shard, plea.ticket, owner))
    return Ruling()


def _free(state: WardenState, plea: Plea) -> None:
    everything = plea.kind == "evict"
    for key in list(state.holds if everything else plea.keys):
        kept = [
            (shard, ticket, owner)
            for shard, ticket, owner in state.holds.get(key, ())
            if shard != plea.shard or not (everything or ticket == plea.ticket)
        ]
        if kept:
            state.holds[key] = kept
        else:
            state.holds.pop(key, None)
