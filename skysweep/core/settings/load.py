"""Reads settings, from lowest rank to highest: the profile, a YAML file, the environment, the command."""

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource, SettingsError

from skysweep.core.errors import InputError
from skysweep.core.settings.root import PREFIX, Settings
from skysweep.core.settings.section import Section


def load_settings(config: Path | None = None, **options: object) -> Settings:
    """Read the settings; `options` that are not None come from the command line."""
    for name in os.environ:
        key = name.upper().removeprefix(PREFIX).split("__")[0].lower()
        if name.upper().startswith(PREFIX) and key not in Settings.model_fields:
            raise InputError(f"unknown setting {name} in the environment")
    try:
        environment = EnvSettingsSource(Settings)()
    except SettingsError as error:
        raise InputError(f"a {PREFIX} variable cannot be read: {error}") from error
    given = {name: value for name, value in options.items() if value is not None}
    chosen = _overlay(_overlay(_read_yaml(config) if config else {}, environment), given)
    profile = "fleet" if chosen.get("profile") == "fleet" else "embedded"
    defaults = yaml.safe_load((files("skysweep.configs") / f"{profile}.yaml").read_bytes())
    try:
        return Settings(**_overlay(defaults, chosen))
    except ValidationError as error:
        raise InputError("; ".join(map(_describe, error.errors()))) from None  # The cause may quote a secret.


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"unknown setting {key}"
    return f"setting {key}: {problem['msg']}"


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise InputError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError):
        raise InputError(f"{path}: not YAML text in UTF-8") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: expected lines of the form `name: value`")
    for key in content or {}:
        if key not in Settings.model_fields:
            raise InputError(f"{path}: unknown setting {key}")
    return content or {}


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        if value is None and isinstance(getattr(Settings.model_fields.get(key), "default", None), Section):
            continue  # YAML gives None for a section whose lines are all commented out.
        both_sections = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = _overlay(under[key], value) if both_sections else value
    return merged
