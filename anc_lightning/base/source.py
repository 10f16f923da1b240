"""Digest the code behind a result, so that an edit to it never serves an old result."""

import ast
import importlib.util
import site
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

from anc_lightning.base.files import digest


@cache
def source_digest(module: str) -> str:
    """Cover an imported module and what it imports from its own package, ours or local files.

    Other installed libraries are left out, and so are comments, docstrings and layout.
    """
    packages = {module.partition(".")[0], __name__.partition(".")[0]}
    sources: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        if name in sources or not file.endswith(".py") or name.startswith(f"{__package__}."):
            continue
        if name.partition(".")[0] in packages or not is_library(sys.modules[name]):
            tree = ast.parse(Path(file).read_bytes())
            sources[name] = ast.unparse(_WithoutDocstrings().visit(tree))
            pending += _imports(tree, sys.modules[name].__package__)
    return digest(sources)


def is_library(module: ModuleType) -> bool:
    """Whether a module came with Python or was installed, as opposed to being a local file."""
    file = Path(getattr(module, "__file__", None) or "")
    installed = any(map(file.is_relative_to, [*site.getsitepackages(), site.getusersitepackages()]))
    return installed or module.__name__.partition(".")[0] in sys.stdlib_module_names


def _imports(tree: ast.AST, package: str | None) -> Iterator[str]:
    """Every name that an import statement may have meant as a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
