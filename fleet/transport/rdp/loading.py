"""Importing heavy modules without stalling the event loop."""

from __future__ import annotations

import asyncio
import importlib

# `sys.modules` would not do: it also lists a module that another thread is still importing.
_loaded: set[str] = set()


async def load(module: str) -> None:
    if module not in _loaded:
        await asyncio.to_thread(importlib.import_module, module)
        _loaded.add(module)
