"""Take a named definition out of a notebook's source without running the notebook."""

import ast
import copy
import itertools
import linecache
import symtable
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

DEFINITIONS = (ast.FunctionDef, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)

_serial = itertools.count()


@dataclass(frozen=True)
class Statement:
    """A top-level import, definition or assignment."""

    node: ast.stmt
    source: str
    binds: frozenset[str]

    def uses(self) -> set[str]:
        """Return the global names that it reads."""
        reads = set(_global_reads(symtable.symtable(self.source, "<statement>", "exec")))
        # `x += 1` reads x, though symtable counts it as assigned only.
        return reads | self.binds if isinstance(self.node, ast.AugAssign) else reads

    def run(self, namespace: dict[str, Any]) -> None:
        run_source(self.source, namespace)


def run_source(source: str, namespace: dict[str, Any], flags: int = 0) -> None:
    # A file name known to linecache lets tracebacks and `inspect` show the lines.
    file = f"<definition {next(_serial)}>"
    linecache.cache[file] = (len(source), None, f"{source}\n".splitlines(keepends=True), file)
    exec(compile(source, file, "exec", flags), namespace)


class Definitions:
    """The imports, definitions and constants in some code cells. Of two, the last counts."""

    def __init__(self, cells: Iterable[str]) -> None:
        self.statements = [statement for cell in cells for statement in _statements(cell)]

    def __contains__(self, name: str) -> bool:
        return any(name in statement.binds for statement in self.statements)

    def __getitem__(self, name: str) -> Statement:
        for statement in reversed(self.statements):
            if name in statement.binds:
                return statement
        raise KeyError(name)

    def needed_for(self, name: str, given: Container[str] = ()) -> list[Statement]:
        """Return `name`'s statement and all that it refers to, bar `given`, in notebook order."""
        needed: set[int] = set()
        waiting = self._binders(name, len(self.statements))
        while waiting:
            index = waiting.pop()
            if index in needed:
                continue
            needed.add(index)
            statement = self.statements[index]
            # A function looks names up when it is called; an assignment, where it stands.
            horizon = len(self.statements) if isinstance(statement.node, DEFINITIONS) else index
            for used in statement.uses():
                if used not in given:
                    waiting += self._binders(used, horizon)
        return [self.statements[index] for index in sorted(needed)]

    def load(self, name: str, namespace: dict[str, Any]) -> Any:
        """Define `name` in `namespace`, with whatever it needs that is not there yet."""
        if name not in self:
            raise KeyError(name)
        namespace.setdefault("__name__", "__main__")
        for statement in self.needed_for(name, given=namespace):
            statement.run(namespace)
        return namespace[name]

    def _binders(self, name: str, horizon: int) -> list[int]:
        found = [index for index in range(horizon) if name in self.statements[index].binds]
        if found and isinstance(self.statements[found[-1]].node, ast.Import):
            # `import a.b` and `import a.c` both bind `a`, and both matter.
            return [index for index in found if isinstance(self.statements[index].node, ast.Import)]
        return found[-1:]


def _statements(cell: str) -> Iterator[Statement]:
    lines = cell.split("\n")
    for node in ast.parse(cell).body:
        yield from statements_of(node, lines)


def statements_of(node: ast.stmt, lines: list[str]) -> Iterator[Statement]:
    """Yield what a top-level node binds. `lines` is the text that it was parsed from."""
    if isinstance(node, IMPORTS):
        # One statement a name, so that loading a formula does not import the plotting.
        for alias in node.names:
            single = copy.copy(node)
            single.names = [alias]
            bound = alias.asname or alias.name.partition(".")[0]
            yield Statement(single, ast.unparse(single), frozenset([bound]))
    elif isinstance(node, DEFINITIONS):
        first = min(each.lineno for each in [node, *node.decorator_list])
        source = "\n".join(lines[first - 1 : node.end_lineno])
        yield Statement(node, source, frozenset([node.name]))
    elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        names = frozenset(
            each.id
            for target in targets
            for each in ast.walk(target)
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
        )
        yield Statement(node, ast.unparse(node), names)


def _global_reads(table: symtable.SymbolTable) -> Iterator[str]:
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced():
            yield symbol.get_name()
    for child in table.get_children():
        yield from _global_reads(child)
