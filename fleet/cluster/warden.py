"""What all the runs of a cluster share, as plain state: machines, and the credential gate."""

from __future__ import annotations

from fleet.cluster.messages import Plea, Ruling, WardenState
from fleet.limb.gate import REFUSALS_TO_HALT

# A password can be changed in the middle of a run, so proof does not last.
_PROOF_SECONDS = 30.0


def rule(state: WardenState, plea: Plea, now: float) -> Ruling:
    """A hold has no deadline. It ends when it is freed, or its shard is known to be over."""
    credential = next(iter(plea.keys), "")
    match plea.kind:
        case "take":
            return _take(state, plea)
        case "enter":
            if len(state.refusals.get(credential, ())) >= REFUSALS_TO_HALT:
                return Ruling(halted=True)
            proven = now < state.proven_until.get(credential, 0)
            return Ruling(proven=True) if proven else _take(state, plea)
        case "accepted":
            state.refusals.pop(credential, None)
            state.proven_until[credential] = now + _PROOF_SECONDS
        case "refused":
            _refuse(state, credential, plea.ticket)
        case "reset":
            for each in [each for each in state.refusals if each.rpartition(" ")[0] in plea.keys]:
                del state.refusals[each]
            return Ruling()
        case "evict":
            # A sign-in that was lost with its worker may well have been refused.
            for key, holds in state.holds.items():
                if " " in key and holds[0][0] == plea.shard:
                    _refuse(state, key, holds[0][1])
            state.proven_until = {key: end for key, end in state.proven_until.items() if end > now}
    _free(state, plea)
    return Ruling()


def _refuse(state: WardenState, credential: str, ticket: str) -> None:
    state.proven_until.pop(credential, None)
    if ticket not in (refusals := state.refusals.setdefault(credential, [])):
        refusals.append(ticket)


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
