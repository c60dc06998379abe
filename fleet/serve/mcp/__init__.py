"""The `dvv_` tools that agents call, over any MCP transport."""
