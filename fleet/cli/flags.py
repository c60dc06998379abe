"""Messages below `cli/` name an argument as Python does, like `limit=`. Here it becomes a flag."""

import re

_IRREGULAR = {
    "inventory": "-i",
    "vars": "-e",
    "address": "--cluster",
    "cert": "--tls-cert",
    "key": "--tls-key",
    "server_name": "--tls-server-name",
}


def with_flags(message: str) -> str:
    return re.sub(r"`([a-z_]+)=`", lambda found: _flag(found[1]), message)


def _flag(argument: str) -> str:
    return _IRREGULAR.get(argument, f"--{argument.replace('_', '-')}")
