"""Only the store names keys and talks to Redis."""

import re
from fnmatch import fnmatch
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
LOG = "skysweep/footage/transport/redis_log.py"
CLIENTS = ["skysweep/search/store/*", "skysweep/core/redis_*.py", LOG]


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        (r"""["']skysweep:(?!\{source)""", ["skysweep/search/store/keys.py", LOG]),  # One is a UUID's seed.
        (r"\._?redis\b|\bredis\.\w+\(|^\s*(from|import) redis\b", CLIENTS),
        (r"\b_?(redis|pipe|store|log): Any\b", []),
    ],
)
def test_it_is_nowhere_else(pattern, allowed):
    files = [path for package in ("skysweep", "actors") for path in (ROOT / package).rglob("*.py")]
    assert len(files) > 200
    found = [str(path.relative_to(ROOT)) for path in files if re.search(pattern, path.read_text(), re.M)]
    assert [name for name in found if not any(fnmatch(name, each) for each in allowed)] == []
