"""The command line: arguments become a call, and its result becomes output."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from typing import Any

import click

from fleet.cli.output import show_error
from fleet.errors import Code, FleetError, did_you_mean

# Each section of --help, with the module in this package that has each of its commands.
_SECTIONS = {
    "Playbooks": {
        "play": "play",
        "resolve": "resolve",
        "check": "documents",
        "record": "record",
        "schema": "documents",
    },
    "Hosts": {
        "hosts": "documents",
        "looks": "looks",
        "doctor": "doctor",
        "control": "control",
        "trust": "state",
        "auth": "state",
    },
    "What happened": {"runs": "state", "report": "report", "audit": "audit"},
    "Staying connected": {
        "open": "serve",
        "close": "serve",
        "limbs": "serve",
        "serve": "serve",
        "mcp": "serve",
        "setup": "setup",
        "worker": "worker",
    },
    "Trying it out": {"demo": "lab", "lab": "lab"},
    "This installation": {"plugins": "plugins"},
}
_MODULES = {name: module for section in _SECTIONS.values() for name, module in section.items()}


class _Commands(click.Group):
    """Loads a command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        from fleet.actions import ACTIONS

        return [*_MODULES, *ACTIONS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _MODULES:
            module = importlib.import_module(f"fleet.cli.{_MODULES[cmd_name]}")
            commands = (each for each in vars(module).values() if isinstance(each, click.Command))
            return next(each for each in commands if each.name == cmd_name)
        from fleet.cli.verbs import verb

        return verb(cmd_name)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not args[0].startswith("-") and self.get_command(ctx, args[0]) is None:
            ctx.fail(
                f"No such command {args[0]!r}.{did_you_mean(args[0], self.list_commands(ctx))}"
            )
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from fleet.cli.help_lines import action_summaries, command_summary

        sections = [
            (title, {name: command_summary(module, name) for name, module in names.items()})
            for title, names in _SECTIONS.items()
        ]
        sections.insert(1, ("One action on many hosts", action_summaries()))
        for title, helps in sections:
            with formatter.section(title):
                formatter.write_dl(
                    [(name, text.strip().partition("\n")[0]) for name, text in helps.items()]
                )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fleet-orchestrator", prog_name="fleet")
def fleet() -> None:
    """Run one task on many machines over VNC, RDP and SSH, with nothing installed on them."""


def main() -> None:
    """Exit status: 0 every host ok, 1 some host not ok, 2 bad input, 130 interrupted."""
    # Loading libraries, and then hundreds of hosts, makes many objects and little garbage.
    gc.set_threshold(50_000, 20, 20)
    # numpy would start a spinning thread for each core, and fleet multiplies only small matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # pydantic would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        status = fleet.main(prog_name="fleet", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = 2
    except (click.Abort, KeyboardInterrupt):
        status = 130
    except FleetError as error:
        status = _refuse(error)
    except Exception as error:
        if os.environ.get("FLEET_DEBUG"):
            raise
        if isinstance(error, OSError) and error.filename:
            status = _refuse(FleetError(Code.BAD_REQUEST, f"{error.filename}: {error.strerror}"))
        else:
            _refuse(FleetError(Code.INTERNAL, f"{type(error).__name__}: {error}"))
            status = 1
    gc.freeze()  # Skip the final garbage collection, because the process is about to exit.
    sys.exit(status if isinstance(status, int) else 0)


def _refuse(error: FleetError) -> int:
    show_error(error)
    return 2
