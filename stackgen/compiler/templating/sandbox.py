"""Jinja2 with no way out, and with bounds on time and memory."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.lexer import Token, TokenStream
from jinja2.sandbox import ImmutableSandboxedEnvironment

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, suggest
from stackgen.base.tree import as_text
from stackgen.compiler.templating.budget import Budget, budget_of, too_big, too_deep, too_long
from stackgen.compiler.templating.costs import (
    LONGEST_NUMBER,
    check_operator,
    check_size,
    size_of,
    steps_of_call,
)
from stackgen.compiler.templating.data import to_data
from stackgen.compiler.templating.filters import EXTRA_FILTERS
from stackgen.compiler.templating.rewrite import Counting

_METHODS = {
    str: "capitalize count endswith find isalnum isalpha isdigit islower isupper lower lstrip partition "
    "removeprefix removesuffix replace rfind rpartition rsplit rstrip split splitlines startswith strip "
    "title upper join zfill",
    Mapping: "get items keys values",
    list: "count index",
}
_UNBOUNDED = ("random", "pprint", "attr", "urlize", "xmlattr", "wordwrap", "striptags")
_INSTANT = ("count", "d", "default", "first", "last", "length", "defined", "undefined", "mapping", "none")
# All other filters may make text of what they get, so they get only data: never a Python object's repr().
_KEEP_VALUES = (
    "batch dictsort groupby items list map max min reject rejectattr reverse select selectattr slice "
    "sort unique"
)
_CHARACTERS_PER_STEP = 64
_STEPS_TO_START = 5
_STEPS_TO_COMPILE = 400
_ONLY_IN = {"each": "only an addon with `each` sees it", "stack": "only a stack's addons see it"}


class _Undefined(jinja2.StrictUndefined):
    """An undefined name. Its error suggests the nearest name, and never quotes the data around it."""

    __slots__ = ()

    def _fail_with_undefined_error(self, *args: Any, **kwargs: Any) -> NoReturn:
        owner, name = self._undefined_obj, str(self._undefined_name)
        if self._undefined_exception is jinja2.exceptions.SecurityError:
            raise InputError(f"expressions can't use '{name}'", hint="they see only data")
        if self._undefined_hint:
            raise InputError(self._undefined_hint, hint="guard it with '| default(…)'")
        if owner is jinja2.utils.missing:
            hint = _ONLY_IN.get(name, "expressions see cluster, vars, addon, stack and has(); quote text")
            raise InputError(f"'{name}' is undefined", hint=suggest(name, ("cluster", "vars", "addon"), hint))
        full = f"{owner.path}.{name}" if hasattr(owner, "path") else name
        if f"{full}.".startswith("cluster.facts."):
            hint = f"if it will be known later, add `waitFor: [{full}]` to the addon"
            raise InputError(f"'{full}' is not known", hint=suggest(name, owner, hint))
        known = map(str, owner) if isinstance(owner, Mapping) else ()
        raise InputError(f"'{full}' is undefined", hint=suggest(name, known, "set it, or add '| default(…)'"))

    __iter__ = __str__ = __repr__ = __len__ = __eq__ = __ne__ = __bool__ = __hash__ = (
        _fail_with_undefined_error
    )
    __contains__ = __getitem__ = __call__ = __int__ = __float__ = __index__ = _fail_with_undefined_error
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _fail_with_undefined_error
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = (
        _fail_with_undefined_error
    )
    __lt__ = __le__ = __gt__ = __ge__ = __pow__ = __rpow__ = _fail_with_undefined_error


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self) -> None:
        super().__init__(
            variable_start_string="${{",
            comment_start_string="${{#",  # `{#` is ordinary in shell scripts
            comment_end_string="#}}",
            undefined=_Undefined,
            keep_trailing_newline=True,
            optimized=False,
        )
        self.steps = self.depth = 0
        self.budget = Budget()
        self.globals = {"range": _range, "dict": dict, "namespace": jinja2.utils.Namespace}
        offered = {**self.filters, **EXTRA_FILTERS}
        self.filters = {name: self._bounded(name, f) for name, f in offered.items() if name not in _UNBOUNDED}
        self.filters |= {
            f.__name__: f for f in (self._counted, self._concat, self._sized, self._searched, self._steps)
        }
        self.tests = {name: self._bounded_test(name, test) for name, test in self.tests.items()}

    def _tokenize(self, source: str, *args: Any, **kwargs: Any) -> TokenStream:
        return TokenStream(_at_most(super()._tokenize(source, *args, **kwargs)), None, None)

    def concat(self, pieces: Iterable[str]) -> str:
        kept, size = [], 0
        for piece in pieces:
            size += len(piece)
            if size > limits.EXPRESSION_SIZE:
                raise too_big()
            kept.append(piece)
        return "".join(kept)

    def build(self, tree: nodes.Template) -> jinja2.Template:
        """Compiles a syntax tree into a template that counts its steps."""
        bounded = Counting().visit(tree)
        bounded.set_environment(self)
        # Python's compiler warns of `5[1:]`, which then fails with a proper error.
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            return self.from_string(bounded)

    @contextmanager
    def running(self, budget: Budget | None = None) -> Iterator[None]:
        """Counts the block's steps, and turns whatever it raises into an InputError."""
        if not self.depth:
            self.steps, self.budget = 0, budget or Budget()
        self.depth += 1
        try:
            self._steps(_STEPS_TO_START)
            yield
        except InputError:
            raise
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"invalid expression: {error.message}", hint="expressions are Jinja2") from error
        except (RecursionError, SyntaxError, MemoryError) as error:  # the last two from Python's compiler
            raise too_deep() from error
        except Exception as error:
            if "integer string conversion" in str(error):
                raise too_big() from error
            raise InputError(f"the expression failed: {error}", hint="check its operands' types") from error
        finally:
            self.depth -= 1

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Looks up `obj.attribute`. Keys come before methods, so `vars.items` is the var."""
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        self._steps(1)
        if isinstance(obj, Mapping):
            key = as_text(argument) if isinstance(argument, int | float) else argument
            found = next((k for k in (argument, key) if k in obj), None)
            return self.undefined(obj=obj, name=key) if found is None else obj[found]
        return super().getitem(obj, argument)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, jinja2.runtime.LoopContext | jinja2.utils.Namespace):
            return not attr.startswith("_")
        return any(isinstance(obj, kind) and attr in names.split() for kind, names in _METHODS.items())

    def wrap_str_format(self, value: Any) -> None:
        """Wraps nothing, because `str.format` is not among the methods that expressions may call."""

    def call(__self, __context: Any, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        owner = getattr(__obj, "__self__", None)
        if isinstance(owner, str):
            name = __obj.__name__
            args, kwargs = tuple(map(_argument, args)), {k: _argument(v) for k, v in kwargs.items()}
            __self._steps(steps_of_call(name, (*args, owner) if name == "join" else (owner, *args), kwargs))
        if isinstance(owner, str | list):
            __self._sized(owner)
        __self._sized(args)
        return __self._sized(super().call(__context, __obj, *args, **kwargs))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str):
            right = self._sized(_argument(right))
            self._sized(left)
        check_operator(operator, left, right)
        return self._sized(super().call_binop(context, operator, left, right))

    def _bounded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        skip = 1 if hasattr(function, "jinja_pass_arg") else 0
        wants_data = name not in _KEEP_VALUES.split()

        @functools.wraps(function)
        def bounded(*args: Any, **kwargs: Any) -> Any:
            if name in _INSTANT:
                self._steps(1)
                return function(*args, **kwargs)
            given = args[skip:]
            if wants_data:
                given, kwargs = (
                    tuple(map(_argument, given)),
                    {k: to_data(v) for k, v in kwargs.items()},
                )
            for argument in (*given, *kwargs.values()):
                self._sized(argument)
            self._steps(steps_of_call(name, given, kwargs))
            result = function(*args[:skip], *given, **kwargs)
            return map(self._sized, result) if isinstance(result, Iterator) else self._sized(result)

        return bounded

    def _bounded_test(self, name: str, test: Any) -> Callable[..., Any]:
        @functools.wraps(test)
        def bounded(*args: Any, **kwargs: Any) -> Any:
            if name in ("odd", "even", "divisibleby") and isinstance(args[0], str):  # `%` would format it
                raise TypeError(f"'{name}' takes a number")
            for argument in () if name in _INSTANT else (*args, *kwargs.values()):
                self._sized(argument)
            self._steps(1)
            return test(*args, **kwargs)

        return bounded

    def _steps(self, number: int) -> bool:
        self.steps += abs(number)
        self.budget.steps -= abs(number)
        if self.steps > limits.EXPRESSION_STEPS:
            hint = f"it may take {limits.EXPRESSION_STEPS:,} steps; use fewer loops, or smaller data"
            raise LimitError("the expression does too much work", hint=hint)
        if self.budget.steps < 0:
            hint = f"together they may take {limits.CLUSTER_STEPS:,} steps; use fewer loops, or smaller data"
            raise LimitError("the expressions of one cluster do too much work", hint=hint)
        return True

    def _sized(self, value: Any) -> Any:
        if isinstance(value, int) and value.bit_length() > LONGEST_NUMBER:
            raise too_big()
        size = size_of(value)
        check_size(size)
        self._steps(1 + size // _CHARACTERS_PER_STEP)
        return value

    def _searched(self, value: Any) -> Any:
        return value if isinstance(value, Mapping) else self._sized(value)

    def _counted(self, items: Iterable[Any], steps: int) -> Iterator[Any]:
        for item in items:
            self._steps(int(steps) or 1)
            yield item

    def _concat(self, parts: list[Any]) -> Any:
        return self._sized(self.concat(as_text(to_data(part)) for part in parts))


def _argument(value: Any) -> Any:
    """Converts an argument to data, for code that may make text of it.

    Tuples stay tuples, because `%` tells them from lists.
    """
    if isinstance(value, tuple):
        return tuple(to_data(value))
    return value if isinstance(value, str) else to_data(value)


def _range(*bounds: int) -> range:
    numbers = range(*bounds)
    if numbers[limits.RANGE_ITEMS :] or max(map(abs, bounds)) > 2**53:
        message = f"this range is too big: over {limits.RANGE_ITEMS:,} numbers, or some beyond 2^53"
        raise LimitError(message, hint="use a smaller range")
    return numbers


def _at_most(tokens: Iterable[Token]) -> Iterator[Token]:
    for number, token in enumerate(tokens):
        if number > limits.EXPRESSION_TOKENS:
            raise too_long()
        yield token


@functools.cache
def sandbox() -> Sandbox:
    return Sandbox()


def parse_expression(source: str) -> nodes.Expr:
    parser = jinja2.parser.Parser(sandbox(), source, state="variable")
    expression = parser.parse_expression()
    if not parser.stream.eos:
        parser.fail(f"unexpected '{parser.stream.current.value}'")
    return expression


def compile_node(expression: nodes.Expr) -> jinja2.Template:
    """Compiles an expression into a template that assigns its value to `result`."""
    result = nodes.Assign(nodes.Name("result", "store"), expression, lineno=1)
    return sandbox().build(nodes.Template([result], lineno=1))


@functools.lru_cache(maxsize=8192)
def _compile(source: str) -> jinja2.Template:
    return compile_node(parse_expression(source))


def run_expression(source: str, names: Mapping[str, Any]) -> Any:
    """Evaluates one expression in the sandbox, and returns its result as data."""
    budget = budget_of(names)
    if source not in budget.compiled:
        budget.compiled.add(source)
        budget.steps -= _STEPS_TO_COMPILE + min(len(source), limits.EXPRESSION_TOKENS) * 2
    with sandbox().running(budget):
        return to_data(_compile(source).make_module(dict(names)).result, budget)  # type: ignore[attr-defined]
