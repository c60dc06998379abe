"""Tests that need a program skip without it, except in CI, where nothing may be missing."""

import os

import pytest

from fleet.lab.processes import find_program

# Two pwsh that end together can corrupt their shared start-up profile, after which every start
# crashes (PowerShell issue 26528).
PWSH_WITHOUT_PROFILE = {"DOTNET_MultiCoreJitNoProfileGather": "1"}


def need(*programs):
    if missing := [name for name in programs if find_program(name) is None]:
        lacking(", ".join(missing))


def lacking(what):
    reason = f"not installed: {what} (scripts/test installs what the tests need)"
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
