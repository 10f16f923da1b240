"""Digest the code behind a result, so that an edit to it never serves an old result."""

import ast
import hashlib
import importlib.util
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path

from anc_lightning.base.files import digest

_MODELS = "anc_lightning.models"  # the rest of our code is covered by a revision number

# The packages that we compute with, and their distributions. Their versions are only recorded.
LIBRARIES = {
    "anc_lightning": "anc-lightning",
    "torch": "torch",
    "pytorch_lightning": "pytorch-lightning",
    "torchvision": "torchvision",
    "timm": "timm",
    "kornia": "kornia",
    "albumentations": "albumentations",
    "sklearn": "scikit-learn",
    "pywt": "pywavelets",
    "numpy": "numpy",
    "scipy": "scipy",
    "PIL": "pillow",
}


@cache
def source_digest(module: str, with_ours: bool = True) -> str:
    """Cover a module and all that it imports from local files or, `with_ours`, from our models.

    Comments, docstrings, layout and the installed packages that it imports are left out. A module
    that is itself installed stands for its whole package, unless that is one of `LIBRARIES`.
    """
    package = module.partition(".")[0]
    if package not in LIBRARIES and (places := _places(package)) and _is_installed(places[0]):
        return _package_digest(places)
    sources: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        is_wanted = with_ours or not is_our_model(name)
        if is_wanted and name not in sources and (spec := _own_spec(name)):
            tree = ast.parse(Path(str(spec.origin)).read_bytes())
            sources[name] = ast.unparse(_WithoutDocstrings().visit(tree))
            pending += _imports(tree, spec.parent)
    return digest(sources) if sources else ""


@cache
def layers_digest(*layers: str) -> str:
    """Cover every byte of these folders of our package, for what is only cached."""
    files = (file for layer in layers for file in (Path(__file__).parents[1] / layer).rglob("*.py"))
    return digest([file.read_text("utf-8") for file in sorted(files)])


def is_our_model(name: str) -> bool:
    return f"{name}.".startswith(f"{_MODELS}.")


def _own_spec(name: str) -> ModuleSpec | None:
    """Found on the path, since an import within a function may not have run yet."""
    package = name.partition(".")[0]
    with suppress(ImportError, ValueError):  # a class or function, and no module
        if is_our_model(name) or (package != "anc_lightning" and _is_local(package)):
            spec = importlib.util.find_spec(name)
            return spec if spec and str(spec.origin).endswith(".py") else None
    return None


def _places(package: str) -> list[Path]:
    """A package's folders, or a lone module's file. Empty if it came with Python."""
    spec = None if package in sys.stdlib_module_names else importlib.util.find_spec(package)
    return list(map(Path, spec.submodule_search_locations or [str(spec.origin)])) if spec else []


def _is_installed(place: Path) -> bool:
    return any(map(place.is_relative_to, [*site.getsitepackages(), site.getusersitepackages()]))


def _is_local(package: str) -> bool:
    return bool(places := _places(package)) and not _is_installed(places[0])


def _package_digest(places: list[Path]) -> str:
    """By the bytes of its Python files: following a large package's imports would run them."""
    files = (file for place in places for file in sorted(place.rglob("*.py")) or [place])
    return digest([hashlib.sha256(f.read_bytes()).hexdigest() for f in files if f.is_file()])


def _imports(tree: ast.AST, package: str | None) -> Iterator[str]:
    """Every name that an import statement may have meant as a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
            # Our package leads on to ANC, which has no bearing on a module that is taken from it.
            if base != _MODELS or not all(map(_own_spec, names)):
                yield base
            yield from names


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
