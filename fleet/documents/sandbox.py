"""Jinja with strict names and size limits, so that a mistake cannot hang the controller."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, meta, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.environment import TemplateExpression
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing, pass_context

from fleet.documents.regex_filters import regex_replace, regex_search
from fleet.documents.template_values import MAX_ITEMS, MAX_LENGTH, Raw, Withheld, refuse_if, to_text
from fleet.documents.values import TRUTHS
from fleet.errors import did_you_mean

_MAX_STEPS = 200_000
_MAX_BITS = 4096
_PADDING = ("center", "ljust", "rjust", "zfill", "expandtabs")
_HUGE_WIDTH = re.compile(r"%[-+ #0-9.]{0,9}(\*|[0-9]{7})|\{[^{}]*:[^{}]{0,9}(\{|[0-9]{7})")
# Unicode noncharacters, which no real text holds.
_RETURN, _NO_COMMENT = "\ufdd0", "\ufdd1"


class _Undefined(StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        if self._undefined_hint:
            return self._undefined_hint
        name, owner = self._undefined_name, self._undefined_obj
        known = owner.get_all() if isinstance(owner, Context) else owner
        names = map(str, known) if isinstance(known, Mapping) else ()
        return f"{name!r} is not defined.{did_you_mean(str(name), names)}"

    def __repr__(self) -> str:
        return str(self)


class _KeepReturns(Extension):
    """Keeps carriage returns. Jinja makes them line feeds, which a terminal treats differently."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return source.replace("\r", _RETURN)

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type in ("data", "string"):
                token = Token(token.lineno, token.type, token.value.replace(_RETURN, "\r"))
            yield token


class _Generator(CodeGenerator):
    """Sends names, loops and `~` through the sandbox, which Jinja has no hooks for."""

    def _output_child_to_const(self, node: nodes.Expr, frame: Frame, finalize: Any) -> str:
        # Evaluating a constant while compiling would bypass the checks below.
        if not isinstance(node, nodes.TemplateData):
            raise nodes.Impossible
        return super()._output_child_to_const(node, frame, finalize)

    def visit_Name(self, node: nodes.Name, frame: Frame) -> None:
        if node.ctx != "load":
            super().visit_Name(node, frame)
            return
        self.write("environment.named(context, ")
        super().visit_Name(node, frame)
        self.write(")")

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        arguments = [nodes.ContextReference(), node.iter]
        node.iter = nodes.Call(nodes.EnvironmentAttribute("counted"), arguments, [], None, None)
        super().visit_For(node, frame)

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        self.write("environment.joined((")
        for operand in node.nodes:
            self.visit(operand, frame)
            self.write(", ")
        self.write("))")


class _Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _Generator
    intercepted_binops = frozenset(("**", "*", "+", "%"))

    def named(self, context: Context, value: Any) -> Any:
        if isinstance(value, Undefined) and value._undefined_obj is missing:
            return self.undefined(value._undefined_hint, context, value._undefined_name)
        return _usable(value)

    def joined(self, values: Iterable[Any]) -> str:
        return _join(values)

    def counted(self, context: Context, values: Iterable[Any]) -> Iterator[Any]:
        for value in values:
            _take_step(context)
            yield value

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, Mapping) and attribute in obj:
            return _usable(obj[attribute])
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, Mapping) and argument not in obj:
            return self.undefined(obj=obj, name=argument)
        return _usable(super().getitem(obj, argument))

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if wrapped := super().wrap_str_format(value):
            refuse_if(bool(_HUGE_WIDTH.search(value.__self__)))
        return wrapped

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _take_step(context)
        if isinstance(text := getattr(function, "__self__", None), str):
            if function.__name__ in _PADDING:
                _refuse_wide(*args, *kwargs.values())
            elif function.__name__ == "replace" and len(args) > 1:
                refuse_if(text.count(args[0]) * len(args[1]) > MAX_LENGTH)
            elif function.__name__ == "join" and args:
                return _join(args[0], text)
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            if operator == "**" and abs(left) > 1:
                refuse_if(left.bit_length() * right > _MAX_BITS)
            refuse_if(left.bit_length() + right.bit_length() > _MAX_BITS)
        elif operator == "*":
            repeated, times = (right, left) if isinstance(left, int) else (left, right)
            if isinstance(repeated, Sized) and isinstance(times, int):
                refuse_if(len(to_text(repeated)) * times > MAX_ITEMS)
        elif operator == "+" and isinstance(left, Sized) and isinstance(right, Sized):
            refuse_if(len(left) + len(right) > MAX_LENGTH)
        elif operator == "%" and isinstance(left, str):
            refuse_if(bool(_HUGE_WIDTH.search(left)))
        return super().call_binop(context, operator, left, right)


def _usable(value: Any) -> Any:
    return value.refuse() if isinstance(value, Withheld) else value


def _refuse_wide(*arguments: Any) -> None:
    refuse_if(any(isinstance(each, int) and abs(each) > 10_000 for each in arguments))


def _take_step(context: Context) -> None:
    # Every scope of one rendering shares this object.
    state = vars(context.eval_ctx)
    state["steps"] = state.get("steps", 0) + 1
    if state["steps"] > _MAX_STEPS:
        raise OverflowError(f"it takes more than {_MAX_STEPS:,} steps")


def _join(values: Iterable[Any], separator: str = "") -> str:
    parts, length = [], 0
    for value in values:
        parts.append(to_text(value))
        length += len(parts[-1]) + len(separator)
        refuse_if(length > MAX_LENGTH)
    return separator.join(parts)


def _limit_width(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter whose numbers are widths or counts, so that it refuses huge ones."""

    @wraps(function)
    def bounded(value: Any, *args: Any, **kwargs: Any) -> Any:
        _refuse_wide(*args, *kwargs.values())
        return function(value, *args, **kwargs)

    return bounded


def _make_sandbox() -> _Sandbox:
    sandbox = _Sandbox(
        undefined=_Undefined,
        finalize=to_text,
        keep_trailing_newline=True,
        comment_start_string=_NO_COMMENT,
        extensions=[_KeepReturns],
        optimized=False,
    )

    @pass_context
    def join(context: Context, values: Any, d: str = "", attribute: Any = None) -> str:
        if attribute is not None:
            values = sandbox.filters["map"](context, values, attribute=attribute)
        return _join(values, to_text(d))

    @pass_context
    def replace(context: Context, text: Any, old: Any, new: Any, count: int = -1) -> Any:
        return sandbox.call(context, to_text(text).replace, to_text(old), to_text(new), count)

    @pass_context
    def format_(context: Context, text: Any, *args: Any, **kwargs: Any) -> Any:
        return sandbox.call_binop(context, "%", to_text(text), kwargs or args)

    del sandbox.globals["lipsum"]
    for name in ("center", "indent", "batch", "slice", "round"):
        sandbox.filters[name] = _limit_width(sandbox.filters[name])
    sandbox.filters.update(
        raw=lambda value: Raw(to_text(value)),
        bool=lambda value: TRUTHS.get(to_text(value).strip(), to_text(value).strip() == "1"),
        string=to_text,
        join=join,
        replace=replace,
        format=format_,
        regex_search=regex_search,
        regex_replace=regex_replace,
    )
    return sandbox


SANDBOX = _make_sandbox()


@dataclass(frozen=True, slots=True)
class Compiled:
    run: Callable[[Mapping[str, Any]], Any]
    names: frozenset[str]


@lru_cache(maxsize=4096)
def compile_template(text: str) -> Compiled:
    tree = SANDBOX.parse(text)
    if (expression := _whole_expression(tree)) is not None:
        return _compile(expression)
    names = _names_in(tree)
    template = SANDBOX.from_string(tree)
    return Compiled(lambda context: _join(template.generate(context)), names)


@lru_cache(maxsize=4096)
def compile_expression(text: str) -> Compiled:
    if "}}" in text.partition("{{")[2]:
        # Rendered as text, "{{ n }} == 1" would be true whatever n is.
        if (whole := _whole_expression(SANDBOX.parse(text.strip()))) is None:
            raise TemplateSyntaxError("an expression uses names without braces, as in n == 1", 1)
        return _compile(whole)
    parser = Parser(SANDBOX, text, state="variable")
    expression = parser.parse_expression()
    if not parser.stream.eos:
        raise TemplateSyntaxError(f"unexpected {parser.stream.current.value!r}", 1)
    return _compile(expression)


def _whole_expression(tree: nodes.Template) -> nodes.Expr | None:
    match tree.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            return only
    return None


def _compile(expression: nodes.Expr) -> Compiled:
    tree = nodes.Template([nodes.Assign(nodes.Name("result", "store"), expression, lineno=1)])
    tree.set_lineno(1).set_environment(SANDBOX)
    names = _names_in(tree)
    return Compiled(TemplateExpression(SANDBOX.from_string(tree), False), names)


def _names_in(tree: nodes.Template) -> frozenset[str]:
    tracker = meta.TrackingCodeGenerator(SANDBOX)
    # The tracker ignores `optimized=False`, and optimising a long `a.b.c...` takes minutes.
    tracker.optimizer = None
    tracker.visit(tree)
    return frozenset(tracker.undeclared_identifiers)
