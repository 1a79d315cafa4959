import pytest
from click.testing import CliRunner

from skysweep.cli import main
from tests.server.access.serving import served


@pytest.fixture
def settings(redis_settings, store, tmp_path):
    (tmp_path / "data").mkdir()
    return redis_settings.model_copy(update={"data_dir": tmp_path / "data"})


@pytest.fixture
def http(settings):
    with served(settings) as http:
        yield http


@pytest.fixture
def operation(settings, http):
    """Runs `skysweep operation`."""

    def run(*arguments, **options):
        words = ["operation", *arguments, "--data-dir", settings.data_dir]
        return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False, **options)

    return run
