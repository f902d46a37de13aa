"""Cut a student's code cells into top-level pieces, whatever magics and mistakes they hold."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from helpers.kit.loader import DEFINITIONS, IMPORTS, Statement, statements_of

UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
BLOCKS = (ast.If, ast.Try, ast.With, ast.For, ast.While, ast.Match)
# These magics run their Python as usual. IPython's own rewriting would hide it in a string.
WRAPPING_MAGIC = re.compile(r"\A\s*%%(time|capture|prun)\b.*|^%time +", re.MULTILINE)
STATEMENT_START = re.compile(r"^(?![\s#)\]}]|(?:else|elif|except|finally)\b)(?=.)", re.MULTILINE)
DEFINED_NAME = re.compile(r"(?:def|class) +(\w+)")
MOST_CHUNKS_IN_A_STATEMENT = 60


class Kind(Enum):
    IMPORT = auto()
    DEFINITION = auto()
    ASSIGNMENT = auto()
    BLOCK = auto()  # `if`, `try`, `for` and so on, which may or may not bind their names
    CALL = auto()
    BROKEN = auto()


@dataclass(frozen=True)
class Piece:
    kind: Kind
    source: str
    node: ast.stmt | None
    binds: frozenset[str]
    uses: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()  # as in `x[i] = ...`, `x.a = ...` and `x.append(...)`

    @cached_property
    def defines_code(self) -> bool:
        """Tell whether it makes a function or class, which looks names up only when called."""
        if self.node is None:
            return bool(self.binds)
        is_lambda = isinstance(getattr(self.node, "value", None), ast.Lambda)
        return is_lambda or any(isinstance(each, DEFINITIONS) for each in _at_top_level(self.node))


def pieces_of(cell: str) -> Iterator[Piece]:
    """Yield a cell's pieces. A syntax error spoils its own statement, and no other."""
    cell = textwrap.dedent(WRAPPING_MAGIC.sub("", cell))
    if (whole := _parsed(cell)) is not None:
        yield from whole
        return
    chunks = STATEMENT_START.split(cell)
    start = 0
    while start < len(chunks):
        # A line at the margin may still belong to the statement above: in a string, say.
        for end in range(start + 1, min(start + MOST_CHUNKS_IN_A_STATEMENT, len(chunks)) + 1):
            text = "".join(chunks[start:end])
            if (found := _parsed(text)) is not None or not _is_unfinished(text):
                break
        if found is None:
            end, found = start + 1, [_broken(chunks[start])]
        yield from found
        start = end


def _is_unfinished(text: str) -> bool:
    try:
        _parse(text)
    except SyntaxError as error:
        reasons = ("never closed", "unterminated triple", "unexpected EOF")
        return text.startswith("@") or any(reason in error.msg for reason in reasons)
    except UNPARSABLE:
        pass
    return False


def _broken(text: str) -> Piece:
    match = DEFINED_NAME.match(text)
    return Piece(Kind.BROKEN, text, None, frozenset(match.groups() if match else ()))


def _parsed(text: str) -> list[Piece] | None:
    with suppress(*UNPARSABLE):
        return _pieces(text)
    if not re.search(r"[%!?]", text):
        return None
    from IPython.core.inputtransformer2 import TransformerManager  # slow, and seldom needed

    with suppress(Exception):  # on broken code, IPython's tokeniser raises all sorts
        return _pieces(TransformerManager().transform_cell(text))
    return None


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _pieces(text: str) -> list[Piece]:
    lines, pieces = text.split("\n"), []
    for node in _parse(text).body:
        for statement in statements_of(node, lines):
            pieces.append(_piece(statement))
        if isinstance(node, (*BLOCKS, ast.Expr)):
            pieces.append(_piece(Statement(node, ast.unparse(node), frozenset(_bound_in(node)))))
    return pieces


def _piece(statement: Statement) -> Piece:
    node = statement.node
    try:
        uses = frozenset(statement.uses())
    except SyntaxError:  # one that only the compiler sees, such as a repeated argument
        return Piece(Kind.BROKEN, statement.source, None, statement.binds)
    if isinstance(node, IMPORTS + DEFINITIONS):
        kind = Kind.IMPORT if isinstance(node, IMPORTS) else Kind.DEFINITION
        return Piece(kind, statement.source, node, statement.binds, uses)
    kind = Kind.CALL if isinstance(node, ast.Expr) else Kind.ASSIGNMENT
    kind = Kind.BLOCK if isinstance(node, BLOCKS) else kind
    return Piece(kind, statement.source, node, statement.binds, uses, frozenset(_changed_in(node)))


def _at_top_level(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a statement without entering the scopes inside it."""
    yield node
    if not isinstance(node, (*DEFINITIONS, ast.Lambda, ast.comprehension)):
        for child in ast.iter_child_nodes(node):
            yield from _at_top_level(child)


def _bound_in(block: ast.stmt) -> Iterator[str]:
    for node in _at_top_level(block):
        if isinstance(node, DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _changed_in(statement: ast.stmt) -> Iterator[str]:
    for node in _at_top_level(statement):
        match node:
            case (
                ast.Attribute(value=owner, ctx=ast.Store())
                | ast.Subscript(value=owner, ctx=ast.Store())
                | ast.Expr(value=ast.Call(func=ast.Attribute(value=owner)))
            ):
                while isinstance(owner, ast.Attribute | ast.Subscript):
                    owner = owner.value
                if isinstance(owner, ast.Name):
                    yield owner.id
