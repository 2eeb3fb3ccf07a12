"""The package's exceptions and warnings, and how they point into a kernel."""

import ast
import linecache
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from types import CodeType
from typing import NoReturn

# A file and a line, and then those of each call site that led there.
Stack = Sequence[tuple[str, int]]


class Error(Exception):
    """Tilewright could not do what was asked. `filename` and `lineno` give the place in a kernel, or are None."""

    __module__ = "tilewright"
    filename: str | None = None
    lineno: int | None = None


class KernelFault(Error):
    """A kernel went wrong on the simulator or the interpreter. Its arrays are as they were before the launch."""

    __module__ = "tilewright"


class KernelWarning(RuntimeWarning):
    """A kernel ran, but has a mistake. `kind` is undefined, race, unordered, unwritten, non_finite or fault."""

    __module__ = "tilewright"
    kind: str = ""
    filename: str | None = None
    lineno: int | None = None


def known(stack: Stack, kernel: CodeType) -> Stack:
    return [place for place in stack if place[1]] or [(kernel.co_filename, kernel.co_firstlineno)]


def with_places(message: str, stack: Stack) -> str:
    """The message, and under it each place with its line, as in a traceback but with the innermost first."""
    for depth, (filename, line) in enumerate(stack):
        message += f"\n  {'called from' if depth else 'at'} {filename}:{line}"
        if source := linecache.getline(filename, line).strip():
            message += f"\n    {source}"
    return message


# As each module has for its own warnings, so that a kernel that is launched many times warns once.
warned: dict[str | tuple[str, type[Warning], int], int] = {}


def warn_in_kernel(kind: str, message: str, kernel: CodeType, stack: Stack) -> None:
    __tracebackhide__ = True
    stack = known(stack, kernel)
    warning = KernelWarning(with_places(message, stack) if len(stack) > 1 else message)
    warning.kind, (warning.filename, warning.lineno) = kind, stack[0]
    warn = partial(warnings.warn_explicit, warning, KernelWarning, *stack[0], registry=warned)
    call_in_kernel(warn, kernel, stack)


def raise_in_kernel(error: Error, kernel: CodeType, stack: Stack) -> NoReturn:
    __tracebackhide__ = True
    stack = known(stack, kernel)
    error.filename, error.lineno = stack[0]
    innermost = frame_at("raise error", {"error": error}, kernel, *stack[0])
    call_in_kernel(innermost, kernel, stack[1:])
    raise AssertionError("unreachable")


def call_in_kernel(action: Callable[[], object], kernel: CodeType, stack: Stack) -> None:
    """Calls `action` from frames at the kernel's lines, which tracebacks and test runners then show as the cause."""
    __tracebackhide__ = True
    for filename, line in stack:
        action = frame_at("action()", {"action": action}, kernel, filename, line)
    action()


def frame_at(source: str, scope: dict[str, object], kernel: CodeType, filename: str, line: int) -> Callable[[], object]:
    """A function that runs one statement, in a frame that seems to be at a line of a file."""
    name, first = function_around(filename, line) or (kernel.co_name, line)
    statement = ast.parse(source)
    for node in ast.walk(statement):
        if isinstance(node, ast.stmt | ast.expr):
            node.lineno = node.end_lineno = line - first + 1
            node.col_offset = node.end_col_offset = -1
    code = compile(statement, filename, "exec").replace(co_name=name, co_firstlineno=first)
    return partial(exec, code, scope)


def function_around(filename: str, line: int) -> tuple[str, int] | None:
    """The name and the first line of the innermost function that holds a line."""
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return None
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
            found += [(node.name, first)] if first <= line <= (node.end_lineno or 0) else []
    return max(found, key=lambda function: function[1], default=None)
