"""The choice of quick tests, and the rule that CI may not skip for want of the working data."""

import shutil
import sys

import pytest

from tests.quick import LEFT_OUT, TESTS
from tests.support import run


def test_whatever_is_left_out_exists():
    for entry in LEFT_OUT:
        path, _, name = entry.partition("::")
        assert (TESTS / path).exists(), entry
        assert not name or f"def {name}(" in (TESTS / path).read_text(), entry


def test_the_quick_tests_load_without_the_training_packages():
    # SciPy looks torch up in sys.modules, so the import is refused in a way that leaves no entry there.
    code = """
import sys, pytest
class Absent:
    def find_spec(self, name, *_):
        if name in ("torch", "onnx", "pycocotools", "transformers"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
sys.exit(pytest.main())
"""
    result = run("--quick", "--collect-only", "-q", program=[sys.executable, "-c", code], cwd=TESTS.parent)
    assert result.returncode == 0, result.stdout[-2000:]
    assert "test_a_sound_install_finds_the_person" in result.stdout
    assert "resumes_after_a_place[redis]" in result.stdout
    assert "resumes_after_a_place[kafka]" not in result.stdout


@pytest.mark.parametrize(("ci", "status", "outcome"), [("", 0, "1 skipped"), ("true", 1, "1 error")])
def test_missing_working_data_fails_only_in_ci(tmp_path, monkeypatch, ci, status, outcome):
    (folder := tmp_path / "checkout/tests").mkdir(parents=True)
    for name in "__init__.py", "conftest.py", "quick.py", "support.py":
        shutil.copy(TESTS / name, folder)
    (folder / "test_data.py").write_text("def test_it(shared_data):\n    assert shared_data.is_dir()\n")
    monkeypatch.setenv("CI", ci)
    result = run("-rsE", "tests", program=[sys.executable, "-m", "pytest"], cwd=folder.parent)
    assert (result.returncode, outcome in result.stdout) == (status, True), result.stdout
    assert "needs the working data" in result.stdout
