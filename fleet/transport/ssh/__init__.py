"""SSH on asyncssh: commands, files, a terminal, and tunnels for every protocol."""

from fleet.transport.ssh.command import Completed
from fleet.transport.ssh.handshake import connect
from fleet.transport.ssh.shell import Shell
from fleet.transport.ssh.stream import Stream
from fleet.transport.ssh.terminal import Terminal

__all__ = ["Completed", "Shell", "Stream", "Terminal", "connect"]
