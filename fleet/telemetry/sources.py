"""What telemetry needs to know that events do not say."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple, Protocol


class LimbView(Protocol):
    @property
    def protocol(self) -> str: ...

    @property
    def state(self) -> str: ...


class LimbsView(Protocol):
    def __iter__(self) -> Iterator[LimbView]: ...

    def bytes_received(self) -> Mapping[str, int]: ...


class RunFacts(NamedTuple):
    caller: str
    surface: str
    groups: Mapping[str, tuple[str, ...]]
    """Of each host, nearest last."""
    carried_over: Collection[str]
    """The hosts that had ended before the run was resumed."""
    relayed: bool
    """Workers do its steps, each in a run of the kind `shard`, and report them themselves."""


FactsOf = Callable[[str], RunFacts]
