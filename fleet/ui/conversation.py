"""What the back ends share in talking to a program on the machine."""

from __future__ import annotations

import asyncio
from typing import ClassVar

from fleet.errors import Code, FleetError
from fleet.transport.base import Stream


class Conversation:
    """A stream on which callers take turns. Any fault closes it."""

    peer: ClassVar[str]
    """What errors call the other end."""

    def __init__(self, stream: Stream) -> None:
        self.closed = False
        self._stream = stream
        self._turn = asyncio.Lock()

    def close(self) -> None:
        self.closed = True
        self._stream.close()

    def _write(self, data: bytes) -> None:
        try:
            self._stream.write(data)
        except FleetError:
            self.close()
            raise

    async def _read(self, most: int) -> bytes:
        if data := await self._stream.read(most):
            return data
        said = self._stream.stderr.strip()[-300:]
        raise self._broken(f"has ended{said and f': {said}'}")

    def _broken(self, how: str) -> FleetError:
        self.close()
        return FleetError(Code.LIMB_GONE, f"{self.peer} {how}")
