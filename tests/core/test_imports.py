"""The rules on imports that import-linter cannot check, since actors/ lies outside the package's folder."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@cache
def imports(path):
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def sources(*folders):
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    assert paths
    return {path.relative_to(ROOT).as_posix(): path for path in paths}


@pytest.mark.parametrize(
    ("folders", "forbidden", "allowed_in"),
    [
        (["actors"], r"skysweep\.(lab|cli)", ()),
        (["skysweep"], r"ray|skysweep\.actors", ()),
        (["skysweep", "actors"], r"torch|torchvision|timm|transformers", "skysweep/lab/training/"),
        (["skysweep", "actors"], r"unittest", ()),
    ],
)
def test_an_import_stays_where_it_belongs(folders, forbidden, allowed_in):
    found = [
        f"{name} imports {module}"
        for name, path in sources(*folders).items()
        for module in imports(path)
        if re.match(rf"({forbidden})\b", module) and not name.startswith(allowed_in)
    ]
    assert not found


def test_one_module_reaches_into_the_private_parts_of_ray():
    private = re.compile(
        r"\bray(\.\w+)*\._|\b_raylet\b|from ray\S* import _|__internal_head__|import_module\("
    )
    reaching = [name for name, path in sources("actors").items() if private.search(path.read_text())]
    assert reaching == ["actors/ray_internals.py"]
