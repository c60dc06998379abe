"""Decides which of a run's hosts go to a worker, start, wait, or are given up."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from fleet.cluster import messages
from fleet.cluster.messages import ForcedResult, HostEvent, PollReply, Reply, Report, Shard
from fleet.errors import Code, FleetError
from fleet.results import Problem, Status
from fleet.scheduler.fanout import held_back
from fleet.scheduler.rollout import Items, Rollout

_SMALLEST_SHARD, _LARGEST_SHARD = 10, 250
_MOST_LOST_UNSTARTED = 8
_QUERIES_A_SECOND = 20
_SHORTEST_PAUSE = 0.2


def no_worker(site: str, seconds: float) -> Problem:
    message = f"no worker took the hosts of the site {site!r} within {seconds:g} s"
    hint = f"Start one there: fleet worker --site {site} --cluster ADDRESS -i INVENTORY"
    return Problem.of(FleetError(Code.UNREACHABLE, message, hint))


def outcome_unknown(why: str) -> Problem:
    hint = "Check the machine before repeating it. `fleet audit` on the worker lists what it sent."
    return Problem.of(FleetError(Code.OUTCOME_UNKNOWN, why, hint))


def _hosts_of(shard: Shard) -> list[str]:
    return [*shard.waiting, *shard.active, *shard.parked]


class ShardScheduler:
    """Deterministic: uses no clock and no random numbers, so Temporal can replay it."""

    def __init__(self, state: messages.RunState, name: str) -> None:
        self.state = state
        self.forced_results: list[ForcedResult] = []
        """Those that the workflow has not yet written into its history."""
        self._name = name
        self._place = {host: at for at, host in enumerate(state.hosts)}
        self._items = Items(state.items)
        self._rollout = Rollout(
            state.hosts, state.batches, state.max_failures, state.stop_after_failed_batch
        )
        # The statuses do not show this: a host may fail after its first item opened a new batch.
        self._rollout.current = state.batch
        self._unfinished = state.statuses.count(None)
        self._due: dict[str, deque[str]] = {}
        self._sizes: dict[str, int] = {}
        self._opened = 0
        for host, status in zip(state.hosts, state.statuses, strict=True):
            if status:
                self._rollout.finish(host, status)
        for shard in state.shards.values():
            for host, count in shard.claims.items():
                for _ in range(min(count, 2)):
                    self._rollout.may_claim(host)
        for shard in state.shards.values():
            for host, position in shard.parked.items():
                if position:
                    self._rollout.arrive(host, position)

    @property
    def finished(self) -> bool:
        return not self._unfinished

    def snapshot(self) -> messages.RunState:
        """Return the state for the next history. This object cannot be used afterwards."""
        for shard in self.state.shards.values():
            shard.parked.update(dict.fromkeys(self._past_barrier(shard), ()))
        return replace(self.state, items=list(self._items), batch=self._rollout.current)

    def halt(self, reason: str) -> None:
        self.state.halted = self.state.halted or reason
        self._stop(reason)

    def hand_out(self, most: int | None = None) -> dict[str, Shard]:
        """Make up to `most` new shards, until each site has enough hosts to fill every slot."""
        self._advance()
        state, demand, new = self.state, Counter[str](), dict[str, Shard]()
        for shard in state.shards.values():
            demand[shard.site] += len(shard.waiting) + len(shard.active)
        for site, due in self._due.items():
            while due and demand[site] <= state.concurrency and len(new) != most:
                hosts = [due.popleft() for _ in range(min(len(due), self._sizes[site]))]
                demand[site] += len(hosts)
                state.issued += 1
                new[f"{self._name}.{state.issued}"] = Shard(site, hosts)
        state.shards.update(new)
        return new

    def expects(self, report: Report) -> bool:
        """False for an unknown shard, and for one that was reset and would repeat its hosts."""
        shard = self.state.shards.get(report.shard)
        return shard is not None and (not shard.reports or shard.play == report.play)

    def report(self, report: Report) -> Reply:
        shard = self.state.shards[report.shard]
        if report.number <= shard.reports:
            return shard.told
        shard.reports, shard.worker, reply = report.number, report.worker, Reply()
        shard.play = report.play
        for event in report.notes:
            self._apply(shard, event, reply)
        self._advance()
        while self._can_answer_claim(shard):
            host = shard.asking.pop(0)
            reply.claims[host] = None if self.state.stopped else self._items.claim()
            if reply.claims[host] is None:
                shard.served.append(host)
        free = self._free_slots()
        for host in self._past_barrier(shard)[:free]:
            del shard.parked[host]
            shard.active.append(host)
            free -= 1
        if report.wants_more and free:
            reply.started, shard.waiting = shard.waiting[:free], shard.waiting[free:]
            shard.active += reply.started
            self.state.fruitless.pop(shard.site, None)
        reply.parked, reply.held = list(shard.parked), self._held(shard)
        reply.stopped, reply.halted = self.state.stopped, self.state.halted
        shard.told = reply
        self._drop_if_empty(report.shard)
        return reply

    def poll(self, name: str) -> PollReply:
        state, shard = self.state, self.state.shards.get(name)
        waiting = (
            shard is None
            or (shard.told.stopped, shard.told.halted) != (state.stopped, state.halted)
            or shard.told.held != self._held(shard)
            or self._can_answer_claim(shard)
            or bool((shard.waiting or self._past_barrier(shard)) and self._free_slots())
        )
        return PollReply(waiting, max(_SHORTEST_PAUSE, len(state.shards) / _QUERIES_A_SECOND))

    def close(self, end: messages.ShardEnd) -> None:
        state = self.state
        if (shard := state.shards.pop(end.shard, None)) is None:
            return
        started, unstarted = [*shard.active, *shard.parked], shard.waiting
        if end.how == "unclaimed":
            state.absent[shard.site] = no_worker(shard.site, state.site_wait)
        elif started:
            # A started host may have received input, unless its worker reported it `untouched`.
            why = f"the worker {shard.worker} was lost after this host had started"
            self._force_result(started, Status.UNKNOWN, outcome_unknown(why))
        elif end.how == "lost":
            state.fruitless[shard.site] = state.fruitless.get(shard.site, 0) + 1
            if state.fruitless[shard.site] >= _MOST_LOST_UNSTARTED:
                message = f"the workers of the site {shard.site!r} keep failing before any host"
                error = FleetError(Code.UNREACHABLE, message, "Read what they print.")
                state.absent[shard.site] = Problem.of(error)
        self._due.setdefault(shard.site, deque()).extendleft(reversed(unstarted))
        self._sizes.setdefault(shard.site, max(1, len(unstarted)))
        self._advance()

    def _apply(self, shard: Shard, event: HostEvent, reply: Reply) -> None:
        host = event.subject
        if event.kind == "give_back":
            self._items.give_back(event.subject)
        elif event.kind == "claim":
            shard.claims[host] = shard.claims.get(host, 0) + 1
            permitted = self._rollout.may_claim(host) and not self.state.stopped
            if self.state.waits_for_items:
                shard.asking.append(host)
            else:
                reply.claims[host] = self._items.claim() if permitted else None
        elif event.kind == "leave":
            self._rollout.leave(host)
        elif event.kind == "untouched":
            if host in shard.active:
                shard.active.remove(host)
                shard.waiting.append(host)
        elif host in shard.active or host in shard.parked:
            if shard.parked.pop(host, None) is None:
                shard.active.remove(host)
            if event.kind == "end":
                shard.asking = [each for each in shard.asking if each != host]
                self._finish(host, event.status)
            else:
                shard.parked[host] = event.position
                self._rollout.arrive(host, event.position)

    def _can_answer_claim(self, shard: Shard) -> bool:
        """With no item left, a host waits for as long as another may give one back."""
        if not shard.asking or self._items or self.state.stopped:
            return bool(shard.asking)
        shards = self.state.shards.values()
        return not any(set(each.active).difference(each.asking, each.served) for each in shards)

    def _held(self, shard: Shard) -> list[str]:
        return [host for host in shard.parked if self._rollout.is_held(host)]

    def _past_barrier(self, shard: Shard) -> list[str]:
        return [host for host in shard.parked if not self._rollout.is_held(host)]

    def _free_slots(self) -> int:
        taken = sum(len(shard.active) for shard in self.state.shards.values())
        return max(0, self.state.concurrency - taken)

    def _advance(self) -> None:
        """Open the batches that are due, or stop the run if the rollout says so."""
        while not (reason := self.state.stopped or self._rollout.stopped):
            self._open_batches()
            without_workers = [site for site in self.state.absent if self._due.get(site)]
            if not without_workers:
                return
            for site in without_workers:
                self._force_result(
                    list(self._due.pop(site)), Status.UNREACHABLE, self.state.absent[site]
                )
        self._stop(reason)

    def _open_batches(self) -> None:
        state, rollout = self.state, self._rollout
        if not (batches := rollout.batches[self._opened : rollout.current + 1]):
            return
        self._opened += len(batches)
        out = {host for shard in state.shards.values() for host in _hosts_of(shard)}
        out.update(*self._due.values())
        for host in chain.from_iterable(batches):
            if state.statuses[self._place[host]] is None and host not in out:
                self._due.setdefault(state.sites[self._place[host]], deque()).append(host)
        for site, due in self._due.items():
            workers = max(1, state.workers.get(site, 1))
            share = max(_SMALLEST_SHARD, math.ceil(state.concurrency / workers))
            self._sizes[site] = min(_LARGEST_SHARD, share, math.ceil(len(due) / workers) or 1)

    def _stop(self, reason: str) -> None:
        state = self.state
        state.stopped = state.stopped or reason
        self._due.clear()
        for name, shard in list(state.shards.items()):
            shard.waiting = []
            self._drop_if_empty(name)
        started = {host for shard in state.shards.values() for host in _hosts_of(shard)}
        if self._unfinished > len(started):
            hosts = zip(state.hosts, state.statuses, strict=True)
            skipped = [host for host, status in hosts if status is None and host not in started]
            error = (
                FleetError(Code.STOPPED, state.stopped)
                if state.halted
                else held_back(state.stopped)
            )
            self._force_result(skipped, Status.SKIPPED, Problem.of(error))

    def _drop_if_empty(self, name: str) -> None:
        if name in self.state.shards and not _hosts_of(self.state.shards[name]):
            del self.state.shards[name]

    def _force_result(self, hosts: Sequence[str], status: Status, error: Problem) -> None:
        self.forced_results.append(ForcedResult(list(hosts), status, error))
        for host in hosts:
            self._finish(host, status)

    def _finish(self, host: str, status: Status) -> None:
        self.state.statuses[self._place[host]] = status
        self._unfinished -= 1
        self._rollout.finish(host, status)
