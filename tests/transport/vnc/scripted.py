"""The server's side of RFB, written from the specification, for faults and rare servers."""

import asyncio
import struct
import zlib

WIDTH, HEIGHT = 80, 70
BELL = b"\x02"
_LAYOUTS = {0: ">19x", 2: ">xH", 3: ">?HHHH", 4: ">?xxI", 5: ">BHH", 6: ">3xi", 248: ">3xIB"}
_NAMES = {0: "format", 2: "encodings", 3: "request", 4: "key", 5: "pointer", 6: "cut", 248: "fence"}


def rectangle(x, y, width, height, encoding, data=b""):
    return struct.pack(">HHHHi", x, y, width, height, encoding) + data


def update(*rectangles):
    return struct.pack(">BxH", 0, len(rectangles)) + b"".join(rectangles)


def fill(colour, x=0, y=0, width=WIDTH, height=HEIGHT):
    return rectangle(x, y, width, height, 7, b"\x80" + colour.to_bytes(3, "little"))


def shape(width, height):
    return rectangle(0, 0, width, height, -239, bytes((width * 4 + (width + 7) // 8) * height))


def fence(flags=1 << 31, payload=b"\0"):
    return struct.pack(">B3xIB", 248, flags, len(payload)) + payload


def text(data):
    return struct.pack(">I", len(data)) + data


def cut_text(data):
    return b"\x03\0\0\0" + text(data)


def deflate(data, stream=None):
    stream = stream or zlib.compressobj()
    return stream.compress(data) + stream.flush(zlib.Z_SYNC_FLUSH)


class Peer:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.read, self.write = reader.readexactly, writer.write

    async def unpack(self, layout):
        return struct.unpack(layout, await self.read(struct.calcsize(layout)))

    async def offer(self, *types):
        self.write(b"RFB 003.008\n")
        await self.read(12)
        self.write(bytes([len(types), *types]))
        return (await self.read(1))[0]

    async def offer_vencrypt(self, *types):
        self.write(b"\0\2")
        assert await self.read(2) == b"\0\2"
        self.write(struct.pack(f">BB{len(types)}I", 0, len(types), *types))
        return (await self.unpack(">I"))[0]

    async def initialise(self, width=WIDTH, height=HEIGHT):
        assert await self.read(1) == b"\x01"
        self.write(struct.pack(">HH16x", width, height) + text(b"scripted"))
        await self.next("request")

    async def open(self, *size):
        await self.offer(1)
        self.write(bytes(4))
        await self.initialise(*size)

    async def accept(self):
        """From a successful sign-in to a picture."""
        self.write(bytes(4))
        await self.initialise()
        self.write(update(fill(1)))
        await self.linger()

    async def message(self):
        (kind,) = await self.read(1)
        fields = await self.unpack(_LAYOUTS[kind])
        if kind in (2, 6, 248):
            fields = (*fields, await self.read(abs(fields[-1]) * (4 if kind == 2 else 1)))
        return _NAMES[kind], *fields

    async def next(self, *start):
        """The next message that starts with these values."""
        while (message := await self.message())[: len(start)] != start:
            pass
        return message

    async def linger(self):
        while await self.reader.read(1 << 16):
            pass


async def opened(serve, connect, first=None, **settings):
    """A link that has its first picture, and the peer for the test itself to drive."""
    peers = []

    async def script(peer):
        await peer.open()
        peer.write(first or update(fill(1)))
        peers.append(peer)
        await asyncio.Event().wait()

    link = await connect(await serve(script, **settings))
    await peers[0].next("request")
    return link, peers[0]
