"""The process that holds limbs open, and the ways in to it: the channel, MCP and the wall."""
