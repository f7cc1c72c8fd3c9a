"""A digest of the code that a script can reach, by which an edit marks only its stage stale.

Names are followed from definition to definition through the package's source, without importing
it. Comments, docstrings, layout and definitions that nothing reaches do not count.
"""

import ast
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# The pseudo-name of a module's statements that define nothing, and so matter whenever it is used.
_ON_IMPORT = ""


@cache
def fingerprint(script: Path, package: Path = PACKAGE) -> str:
    """The digest of `script` and of all in `package` that it uses."""
    root = _Module(script, "", "")
    pending = [(root, name) for name in root.statements]
    reached = set(pending)
    while pending:
        module, name = pending.pop()
        for reference in module.references(name):
            found = set(_definitions(reference, package))
            if reference in module.statements:
                found.add((module, reference))
            pending += found - reached
            reached |= found
    parts = {f"{module.name}:{name}": module.code(name) for module, name in reached}
    for subpackage in {module.name.split(".")[1] for module, _ in reached if "." in module.name}:
        parts |= _data_files(package / subpackage)
    return hashlib.sha256(repr(sorted(parts.items())).encode()).hexdigest()[:16]


class _Module(ast.NodeTransformer):
    """One file's statements by the name that they define, and its imports, wherever they stand."""

    def __init__(self, path: Path, name: str, parent: str) -> None:
        self.name, self.parent = name, parent
        self.imports: dict[str, set[str]] = defaultdict(set)
        self.statements: dict[str, list[ast.stmt]] = {_ON_IMPORT: []}
        self._references: dict[str, list[str]] = {}
        for statement in self.visit(ast.parse(path.read_bytes(), path)).body:
            for defined in _defined(statement) or [_ON_IMPORT]:
                self.statements.setdefault(defined, []).append(statement)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            top = alias.name.split(".")[0]
            self.imports[alias.asname or top].add(alias.name if alias.asname else top)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        origin = resolve_name("." * node.level + (node.module or ""), self.parent)
        for alias in node.names:
            self.imports[alias.asname or alias.name].add(f"{origin}.{alias.name}")

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def references(self, name: str) -> list[str]:
        """What `name` uses: this module's own names, and the full dotted names of imports."""
        if name not in self._references:
            found = set(self.imports.get(name, ()))
            for statement in self.statements.get(name, ()):
                for first, *rest in _chains(statement):
                    found |= {".".join([origin, *rest]) for origin in self.imports.get(first, ())}
                    found |= {first} & self.statements.keys()
            self._references[name] = sorted(found)
        return self._references[name]

    def code(self, name: str) -> str:
        return repr((list(map(ast.unparse, self.statements.get(name, ()))), self.references(name)))


@cache
def _module(name: str, package: Path) -> _Module | None:
    stem = package.parent.joinpath(*name.split("."))
    if (stem / "__init__.py").is_file():
        return _Module(stem / "__init__.py", name, name)
    if stem.with_suffix(".py").is_file():
        return _Module(stem.with_suffix(".py"), name, name.rpartition(".")[0])
    return None


def _definitions(dotted: str, package: Path) -> Iterator[tuple[_Module, str]]:
    """What using `dotted` needs from the package: every definition, if it names a module."""
    parts = dotted.split(".")
    module = _module(parts[0], package) if parts[0] == package.name else None
    for part in parts[1:]:
        if module is None:
            return
        yield module, _ON_IMPORT
        inner = _module(f"{module.name}.{part}", package)
        if inner is None:
            yield module, part
        module = inner
    if module is not None:
        yield from ((module, name) for name in [*module.statements, *module.imports])


def _defined(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
            return [name]
    return []


def _chains(node: ast.AST) -> Iterator[list[str]]:
    """Each `a.b.c` under `node`, as a list."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name):
        yield [node.id, *attributes]
    for child in ast.iter_child_nodes(node):
        yield from _chains(child)


def _data_files(folder: Path) -> dict[str, str]:
    """Templates and tables that ship with a subpackage, which any of its code may read."""
    return {
        path.relative_to(folder.parent).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.rglob("[!.]*[!~]")
        if path.is_file() and path.suffix != ".py" and "__pycache__" not in path.parts
    }
