"""VNC: RFB as in RFC 6143, with the extensions of the community's rfbproto document.

`parser` turns a server's bytes into `events` and `messages` builds ours; neither knows a socket.
`link` is the socket, `handshake` signs in on it, and `desktop` joins them to a canvas.
"""

from fleet.transport.vnc.desktop import connect

__all__ = ["connect"]
