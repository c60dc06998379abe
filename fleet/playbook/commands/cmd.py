"""Values in a command for cmd.exe, which reads a line once and leaves the rest to the program."""

from __future__ import annotations

import re

from fleet.playbook.commands.holes import HOLE, Values

# Quotes do not stop % or !, and nothing escapes a quote for both cmd and the program.
_IMPOSSIBLE = re.compile(r'["%!\x00-\x1f]')
_PLAIN = re.compile(r"[\w./\\:@+-]+")
_ECHO = re.compile(r"(?:^|[&|(]|\bdo\s|\belse\s)\s*@?echo[ .][^&|<>]*\Z", re.IGNORECASE)


def fill(script: str, values: Values) -> str:
    out, quoted = "", False
    for found in re.finditer(r'[^\0"^]+|.', script, re.DOTALL):
        piece = found[0]
        escaped = not quoted and (len(out) - len(out.rstrip("^"))) % 2 == 1
        if piece != HOLE:
            quoted ^= piece == '"' and not escaped
            out += piece
            continue
        value = values.take()
        if bad := _IMPOSSIBLE.search(value):
            raise values.refusal(f"with {bad[0]!r} in it, for cmd,")
        if not quoted and value[-1:].isdigit() and script.startswith(("<", ">"), found.end()):
            raise values.refusal("that ends in a digit, with no space before < or >,")
        if escaped:
            raise values.refusal("after ^")
        if re.search(r"[%!][^\s%!]*\Z", re.sub(r"%[^\s%]+%|![^\s!]+!", "", out)):
            raise values.refusal("inside %...% or !...!")
        echoing = _ECHO.search(re.sub(r'"[^"]*"?', "", out))
        if quoted:
            closes = script.startswith('"', found.end())
            out += _before_quote(value) if closes and not echoing else value
        elif echoing:
            # echo would print the quotes, and a pipe would take off the carets.
            if bad := re.search(r"[&|<>^()]", value):
                raise values.refusal(f"with {bad[0]!r} in it, for cmd's echo,")
            out += value
        elif _PLAIN.fullmatch(value):
            out += value
        else:
            # To a program, a backslash before a quote escapes it, so the quote goes first.
            stem = out.rstrip("\\")
            out = f'{stem}"{_before_quote(out[len(stem) :] + value)}"'
            if script.startswith((HOLE, '"'), found.end()) or stem.endswith('"'):
                raise values.refusal("that touches a quote or another value, for cmd,")
    return out


def _before_quote(value: str) -> str:
    """Programs halve the backslashes that precede a quote (CommandLineToArgvW)."""
    return value + "\\" * (len(value) - len(value.rstrip("\\")))
