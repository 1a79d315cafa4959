import pytest

pytest.register_assert_rewrite("tests.faults.check", "tests.faults.faults")
