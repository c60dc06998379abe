"""Values in a command for PowerShell (about_Quoting_Rules, about_Parsing)."""

from __future__ import annotations

import re

from fleet.playbook.commands.holes import HOLE, Reader, Values

# PowerShell takes typographic quotes for plain ones.
_SINGLE = "'\u2018\u2019\u201a\u201b"
_DOUBLE = '"\u201c\u201d\u201e'
_WORD_END = r"\s(){};|&,<>"
_VARIABLE = r"\$[\w?]+(?::[\w?]+)*"
# What a string may follow with nothing between: a cast, an assignment, `-Name:`.
_LEAD = r"(?:\[[\w.]+\])*|[\w$.:-]*\+?=|-\w+:"


def fill(script: str, values: Values) -> str:
    return _PowerShell(script, values).commands()


def _single(value: str) -> str:
    return re.sub(f"[{_SINGLE}]", r"\g<0>\g<0>", value)


def _double(value: str) -> str:
    escaped = re.sub(f"[`${_DOUBLE}]", r"`\g<0>", value)
    return escaped.replace("\n", "`n").replace("\r", "`r")


class _PowerShell(Reader):
    """Each method reads one construct, and gives it back with its values in place."""

    def commands(self, *, nested: bool = False) -> str:
        out, depth = "", 0
        while self.more:
            if comment := self.eat(r"<#.*?(?:#>|\Z)"):
                if HOLE in comment:
                    raise self.values.refusal("inside <# ... #>")
                out += comment
            elif comment := self.eat(r"#[^\r\n]*"):
                out += self.values.skip(comment)
            elif gap := self.eat(rf"`\r?\n|[{_WORD_END}]"):
                out += gap
                depth += {"(": 1, ")": -1}.get(gap, 0)
                if nested and depth < 0:
                    break
            else:
                out += self._word(touching=out.endswith((")", "}")))
        return out

    def _word(self, *, touching: bool) -> str:
        if self.sees(r"--%(?:\s|\Z)"):
            self.values.doubt("--%")
        ends = rf"(?=[{_WORD_END}]|\Z)(?![({{<>])"
        if not touching and (word := self.eat(rf"(?:{_LEAD})\0{ends}")):
            return f"{word[:-1]}'{_single(self.values.take())}'"
        plain = rf"(?:[\w./\\:=@%+~*?\0-]|\$(?=[\w\0]))*+{ends}"
        if not touching and (found := self.sees(plain)) and HOLE in found[0]:
            # A quote at the start of a word would end the word, so the whole of it is quoted.
            word = self.eat(plain)
            assigned = re.match(rf"{_VARIABLE}\+?=|-\w+:|", word)
            assert assigned
            rest = _PowerShell(word[assigned.end() :], self.values)._expanding(r"\Z")
            return f'{assigned[0]}"{rest}"'
        out = ""
        while self.more and not self.sees(f"[{_WORD_END}]"):
            if self.sees(r"`?\0"):
                raise self.values.refusal("that touches other syntax, outside quotes,")
            if self.sees("#") and not re.fullmatch(r"[A-Za-z][\w./\\:-]*", out):
                self.values.doubt("a # that may or may not start a comment")
            if out and self.sees(f"@[{_SINGLE}{_DOUBLE}]") and not re.fullmatch(r"\$[\w:]+=", out):
                self.values.doubt("an @ that may or may not start a here-string")
            out += self._piece()
        return out

    def _piece(self) -> str:
        if opener := self.eat(rf"@[{_SINGLE}][ \t]*(?=[\r\n])"):
            return opener + self._literal_here_string()
        if opener := self.eat(rf"@[{_DOUBLE}][ \t]*(?=[\r\n])"):
            return opener + self._expanding(rf"[\r\n][{_DOUBLE}]@", here=True)
        if opener := self.eat(f"[{_SINGLE}]"):
            body = self.eat(f"(?:[^{_SINGLE}]|[{_SINGLE}]{{2}})*+[{_SINGLE}]?")
            return opener + re.sub(HOLE, lambda _: _single(self.values.take()), body)
        if opener := self.eat(f"[{_DOUBLE}]"):
            return opener + self._expanding(f"[{_DOUBLE}](?![{_DOUBLE}])")
        return self._braced_variable() or self.eat(r"`.|\w+|.")

    def _braced_variable(self) -> str:
        name = self.eat(r"\$\{(?:[^`}]|`.)*\}?")
        if HOLE in name:
            raise self.values.refusal("inside ${...}")
        return name

    def _expanding(self, closer: str, *, here: bool = False) -> str:
        out = ""
        while self.more:
            if end := self.eat(closer):
                return out + end
            if self.eat(HOLE):
                # In a here-string the template's own quote and @ must not meet across a value.
                out += ("$()" if here else "") + _double(self.values.take())
            elif sign := self.eat(r"[`$](?=\0)"):
                out += "`" + sign
            elif name := self.eat(rf"{_VARIABLE}(?=:?\0)"):
                out += f"${{{name[1:]}}}"
            elif self.eat(r"\$\("):
                before = len(self.values.taken)
                out += "$(" + self.commands(nested=True)
                # PowerShell finds the end of this by counting brackets, quoted or not.
                if re.search(f"[()`{_DOUBLE}]", "".join(self.values.taken[before:])):
                    raise self.values.refusal('with a bracket or a quote, inside "$(...)",')
            else:
                pair = "" if here else f"[{_DOUBLE}]{{2}}|"
                out += self._braced_variable() or self.eat(rf"{pair}`[^\r\n]|\$\$|.")
        return out

    def _literal_here_string(self) -> str:
        end = rf"[\r\n][{_SINGLE}]@"
        body = re.sub(HOLE, lambda _: self._line_safe(), self.eat(rf".*?(?={end}|\Z)"))
        if re.search(end, body):
            raise self.values.refusal("that holds the end of its here-string")
        return body + self.eat(end)

    def _line_safe(self) -> str:
        value = self.values.take()
        if value.endswith("\r"):
            raise self.values.refusal("that ends in a carriage return, in a here-string,")
        return value
