import pytest

from skysweep.core.errors import InputError
from skysweep.core.settings import load_settings


def config(tmp_path, content):
    path = tmp_path / "skysweep.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_the_command_line_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    path = config(tmp_path, "profile: fleet\nport: 1\nlog:\n  retention_hours: 5\n  kafka_topic: t\nray:\n")
    monkeypatch.setenv("SKYSWEEP_PORT", "2")
    monkeypatch.setenv("SKYSWEEP_LOG__RETENTION_HOURS", "6")
    settings = load_settings(path)
    assert (settings.port, settings.log.retention_hours, settings.log.kafka_topic) == (2, 6, "t")
    assert (settings.log.backend, settings.models.backend) == ("kafka", "triton")
    settings = load_settings(path, port=3, profile="embedded")
    assert (settings.port, settings.log.backend, settings.models.backend) == (3, "redis", "local")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_notepad_is_read(tmp_path, encoding):
    assert load_settings(config(tmp_path, "# é\r\nport: 9000\r\n".encode(encoding))).port == 9000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("prot: 1", "unknown setting prot"),
        ("search:\n  alert: 1", "unknown setting search.alert"),
        ("port: many", "setting port"),
        ("port: 1\n\tx: [", "line 2"),
        ("- port", "name: value"),
        ("token: hush", "setting token"),
    ],
)
def test_a_bad_file_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        load_settings(config(tmp_path, content))
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "cause"), [("SKYSWEEP_PROT", "SKYSWEEP_PROT"), ("SKYSWEEP_LOG__X", "log.x")]
)
def test_an_unknown_variable_is_named(monkeypatch, name, cause):
    monkeypatch.setenv(name, "1")
    with pytest.raises(InputError, match=f"unknown setting {cause}"):
        load_settings()


def test_a_scratch_run_cannot_reach_the_users_stores(tmp_path):
    real = load_settings(redis_url="redis://real", log={"kafka_address": "real:1"}, ray={"address": "real:2"})
    scratch = real.in_scratch_folder(tmp_path)
    assert (scratch.redis_url, scratch.log.kafka_address, scratch.ray.address) == (None, None, None)
