"""Values in a command for sh, dash, bash and their kin (POSIX.1, Shell Command Language §2)."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from fleet.playbook.commands.holes import HOLE, Reader, Values

_Quoting = Literal["bare", "double", "document"]
_WORD_END = r" \t\n;&|()<>"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"


def fill(script: str, values: Values) -> str:
    return _Posix(script, values).commands()


def _single(value: str) -> str:
    return value.replace("'", "'\\''")


@dataclass(frozen=True, slots=True)
class _Document:
    """A here-document whose body has yet to come."""

    delimiter: str
    literal: bool
    strips_tabs: bool


class _Posix(Reader):
    """Each method reads one construct, and gives it back with its values in place."""

    def commands(self, *, nested: bool = False) -> str:
        out, depth = "", 0
        documents: list[_Document] = []
        while self.more:
            if blank := self.eat(r"(?:[ \t]|\\\n)+"):
                out += blank
            elif comment := self.eat(r"#[^\n]*"):
                out += self.values.skip(comment)
            elif self.eat(r"\n"):
                out += "\n" + "".join(self._document(each, nested) for each in documents)
                documents.clear()
            elif self.sees(r"[<>(]\\\n"):
                self.values.doubt("an operator split over two lines")
                out += self.eat(".")
            elif self.sees(r"<<(?!<)"):
                out += self._announce(documents)
            elif self.eat(r"\(\("):
                out += "((" + self._arithmetic("(", ")", 2)
            elif duplicate := self.eat(r"[<>]&[ \t]*"):
                # bash expands this word twice.
                out += duplicate + self._numbers_only("after >&")
            elif operator := self.eat(r"<<<|[;&|()<>]"):
                out += operator
                depth += {"(": 1, ")": -1}.get(operator, 0)
                if nested and depth < 0:
                    break
            else:
                if nested and self.sees(r"case[ \t]"):
                    self.values.doubt("`case` inside $(...)")
                out += self._word()
        if documents:
            self.values.doubt("a here-document with no body")
        return out

    def _word(self) -> str:
        out = ""
        if self.sees(rf"(?:{_NAME})?\[[^\]\n]*\0[^\]\n]*\]\+?="):
            # bash evaluates an array's index, quoted or not.
            out = self.eat(r"[^\[]*\[") + self._arithmetic("[", "]", 1)
        while self.more and not self.sees(f"[{_WORD_END}]"):
            if self.eat("'"):
                parts = self.eat("[^']*'?").split(HOLE)
                out += "'" + parts[0]
                out += "".join(_single(self.values.take()) + part for part in parts[1:])
            elif self.eat('"'):
                out += '"' + self._expanding("double")
            else:
                out += self._piece("bare")
        return out

    def _numbers_only(self, where: str) -> str:
        before = len(self.values.taken)
        word = self._word()
        if not all(re.fullmatch("[0-9]+", value) for value in self.values.taken[before:]):
            raise self.values.refusal(f"that is not a number, {where},")
        return word

    def _expanding(self, quoting: _Quoting) -> str:
        out = ""
        while self.more:
            if quoting == "double" and self.eat('"'):
                return out + '"'
            out += self._piece(quoting)
        return out

    def _piece(self, quoting: _Quoting) -> str:
        if self.eat(HOLE):
            value = self.values.take()
            if quoting == "document":
                return re.sub(r"[\\$`]", r"\\\g<0>", value)
            return f"'{_single(value)}'" if quoting == "bare" else f"\"'{_single(value)}'\""
        if sign := self.eat(r"[\\$](?=\0)"):
            return "\\" + sign  # It stands for itself, and must not act on the value.
        if self.eat("`"):
            return self._backticks(quoting)
        if self.sees(r"\$"):
            return self._dollar(quoting)
        return self.eat(r"\\.|[\w ]+|." if quoting != "bare" else r"\\.|\w+|.")

    def _dollar(self, quoting: _Quoting) -> str:
        if self.eat(r"\$\(\("):
            return "$((" + self._arithmetic("(", ")", 2)
        if self.eat(r"\$\["):
            return "$[" + self._arithmetic("[", "]", 1)
        if self.eat(r"\$\("):
            return "$(" + self.commands(nested=True)
        if self.eat(r"\$\{"):
            return "${" + self._parameter()
        if quoting == "document" and (name := self.eat(rf"\${_NAME}(?=\0)")):
            return f"${{{name[1:]}}}"
        if quoting == "bare" and (text := self.eat(r"\$'(?:[^'\\]|\\.)*'?")):
            if HOLE in text:
                raise self.values.refusal("inside $'...'")
            if "\\'" in text:
                self.values.doubt("$'...' with \\' in it, which shells read differently,")
            return text
        if self.sees(r"\$\(?\\\n"):
            self.values.doubt("a $ split over two lines")
        return self.eat(r"\$\$?")

    def _parameter(self) -> str:
        start, before = self.at, len(self.values.taken)
        while self.more and not self.eat(r"\}"):
            if self.eat('"'):
                self._expanding("double")
            elif not self.eat(r"'[\w ,.:/-]*'"):
                if self.sees("['{]"):
                    self.values.doubt("${...} with a quote or a brace in it")
                self._piece("double")
        if len(self.values.taken) > before:
            raise self.values.refusal("inside ${...}")
        return self.text[start : self.at]

    def _arithmetic(self, opener: str, closer: str, depth: int) -> str:
        out = ""
        while self.more and depth:
            if self.eat(HOLE):
                value = self.values.take()
                # A leading zero would make it octal.
                if not re.fullmatch(r"0|-?[1-9][0-9]*", value):
                    raise self.values.refusal("that is not a whole number, in arithmetic,")
                out += value
            elif self.sees(r"\$[({]"):
                before = len(self.values.taken)
                out += self._dollar("double")
                if len(self.values.taken) > before:
                    raise self.values.refusal("in a command inside arithmetic")
            else:
                if self.sees(r"""['`\\]|"(?![\w${}]*")"""):
                    self.values.doubt("arithmetic with quotes in it")
                char = self.eat(r'"[\w${}]*"|.')
                depth += (char == opener) - (char == closer)
                out += char
        return out

    def _backticks(self, quoting: _Quoting) -> str:
        body = self.eat(r"(?:[^`\\]|\\.)*")
        closer = self.eat("`")
        if HOLE not in body:
            return f"`{body}{closer}"
        if quoting == "document":
            raise self.values.refusal("inside backticks in a here-document")
        # The shell takes one layer of backslashes off, and then reads a command (§2.6.3).
        special = '\\`$"' if quoting == "double" else "\\`$"

        def unescape(found: re.Match[str]) -> str:
            return "" if found[1] == "\n" else found[1] if found[1] in special else found[0]

        inner = fill(re.sub(r"\\(.)", unescape, body, flags=re.DOTALL), self.values)
        return "`" + re.sub(f"[{re.escape(special)}]", r"\\\g<0>", inner) + closer

    def _announce(self, documents: list[_Document]) -> str:
        operator = self.eat(r"<<-?[ \t]*")
        word = self.eat(rf"""(?:'[^']*'|"[^"]*"|\\.|[^{_WORD_END}])*""")
        if HOLE in word:
            raise self.values.refusal("as the end marker of a here-document")
        if not re.fullmatch(r"""(?:'[^'"\\\n]*'|"[^'"\\\n$`]*"|\\?[^'"\\\n$`])+""", word):
            self.values.doubt("a here-document with an unusual end marker")
        delimiter = re.sub(r"""['"\\]""", "", word)
        documents.append(_Document(delimiter, delimiter != word, "-" in operator))
        return operator + word

    def _document(self, document: _Document, nested: bool) -> str:
        tabs = "\t" if document.strips_tabs else ""
        lines, last = [], ""
        while self.more:
            line = self.eat(r"[^\n]*\n?" if document.literal else r"(?:[^\\\n]|\\.?)*\n?")
            if line.lstrip(tabs).removesuffix("\n") == document.delimiter:
                last = line
                break
            lines.append(line)
        body = "".join(lines)
        if nested and any(line.lstrip(tabs).startswith(document.delimiter + ")") for line in lines):
            self.values.doubt("a here-document that ends in a bracket")
        if not document.literal and "\\\n" in body:
            body = re.sub(r"\\(.)", lambda m: "" if m[1] == "\n" else m[0], body, flags=re.DOTALL)
        if HOLE not in body:
            if document.delimiter in body.split("\n"):
                self.values.doubt("a here-document whose end marker is split over two lines")
            return "".join(lines) + last
        # Take the template's own tabs off now, so that any left are a value's.
        body = "\n".join(line.lstrip(tabs) for line in body.split("\n"))
        before = len(self.values.taken)
        if document.literal:
            body = re.sub(HOLE, lambda _: self.values.take(), body)
        else:
            body = _Posix(body, self.values)._expanding("document")
        self._check_document(document, body, "".join(self.values.taken[before:]), nested)
        return body + last

    def _check_document(self, document: _Document, body: str, values: str, nested: bool) -> None:
        # bash marks its own quoting with these two, and bash 3 counts brackets in a nested body.
        if found := re.search("[\x01\x7f()'\"`\\\\]" if nested else "[\x01\x7f]", values):
            raise self.values.refusal(f"with {found[0]!r} in this here-document")
        if not document.literal and "\\\n" in body.replace("\\\\", ""):
            # bash joins the lines before it sees that they are quoted inside $(...).
            raise self.values.refusal("that ends a line with a backslash, in this here-document,")
        for line in body.split("\n"):
            if document.strips_tabs and line.startswith("\t"):
                raise self.values.refusal("that starts a line with a tab, in a <<- document,")
            if line == document.delimiter or (nested and line.startswith(document.delimiter)):
                raise self.values.refusal(f"that holds the end marker {document.delimiter}")
            # dash drops a byte of the character that follows a part of the marker.
            start = re.match(r"[\x00-\x7f]+(?=[^\x00-\x7f])", line)
            if start and document.delimiter.startswith(start[0]):
                raise self.values.refusal(f"that starts like the end marker {document.delimiter}")
