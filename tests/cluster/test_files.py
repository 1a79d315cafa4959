"""The files in cluster/ and infra/, as far as they can be checked without a cloud or Docker."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from skysweep.cli import main, node
from skysweep.core.settings import load_settings
from skysweep.server.monitoring.metrics import Metrics

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["ssh", "aws"])
def test_cluster_files_pass_rays_schema_and_start_nodes_our_way(name):
    config = prepare_config(yaml.safe_load((ROOT / f"cluster/{name}.yaml").read_text()))
    validate_config(config)
    assert not re.search(r"\bray (stop|start)\b", json.dumps(config))
    for role in "head", "worker":
        (line,) = config[f"{role}_start_ray_commands"]
        line = re.sub(r'"\$.*?"', "127.0.0.1", line).partition("skysweep node ")[2]
        verb, *words = shlex.split(re.sub(r"\$\(.* echo (\S+)\)", r"\1", line))
        assert node.command.commands[verb].make_context(verb, words).params["detach"]


def test_the_clusters_settings_load():
    assert load_settings(ROOT / "cluster/settings.yaml").ray.address == "auto"


def test_the_compose_file_gives_only_settings_and_commands_that_exist(monkeypatch):
    services = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]
    for name, value in services["head"]["environment"].items():
        monkeypatch.setenv(name, value)
    assert load_settings().ray.address == "auto"
    words = shlex.split(services["head"]["command"][0].partition("skysweep up")[2])[:-1]
    assert main.get_command(None, "up").make_context("up", words).params["lan"]


def test_rules_and_dashboard_name_only_metrics_that_exist(store, redis_settings):
    suffixes = {"counter": "_total", "histogram": "_bucket", "gauge": ""}
    served = {each.name + suffixes[each.type] for each in Metrics(store, redis_settings).collect()}
    (group,) = yaml.safe_load((ROOT / "infra/prometheus/alerts.yaml").read_text())["groups"]
    panels = json.loads((ROOT / "infra/grafana/dashboard.json").read_text())["panels"]
    for queries in group["rules"], [target for panel in panels for target in panel["targets"]]:
        named = set(re.findall(r"skysweep_\w+", " ".join(each["expr"] for each in queries)))
        assert len(named) > 5
        assert named <= served
