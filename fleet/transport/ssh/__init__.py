"""SSH on asyncssh: commands, files, a terminal, and tunnels for every protocol."""

import warnings

with warnings.catch_warnings():
    # asyncssh names DSA's classes as it loads, which would put a warning in every run's output.
    warnings.filterwarnings("ignore", "DSA is deprecated")
    from fleet.transport.ssh.command import Completed
    from fleet.transport.ssh.files import Files
    from fleet.transport.ssh.handshake import connect
    from fleet.transport.ssh.shell import Shell
    from fleet.transport.ssh.stream import Stream
    from fleet.transport.ssh.terminal import Terminal

__all__ = ["Completed", "Files", "Shell", "Stream", "Terminal", "connect"]
