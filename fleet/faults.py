"""Reporting an exception that is a fault in fleet or in a plugin."""

from __future__ import annotations

import logging
import os
import traceback

from fleet.errors import Code, FleetError
from fleet.redact import scrub


def internal_error(error: BaseException) -> FleetError:
    """Turn a fault into an error, so that it fails one host and not the whole run."""
    if os.environ.get("FLEET_DEBUG"):
        logging.getLogger(__name__).error("%s", scrub("".join(traceback.format_exception(error))))
    return FleetError(Code.INTERNAL, f"{type(error).__name__}: {error}")


def as_fleet_error(error: BaseException) -> FleetError:
    return error if isinstance(error, FleetError) else internal_error(error)
