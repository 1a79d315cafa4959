"""Loads models that `transformers` knows, from huggingface.co or a folder."""

from pathlib import Path
from typing import Any

import transformers

from skysweep.core.errors import InputError


def load_transformer(name: str, **changes: Any) -> Any:
    return _load(transformers.AutoModelForObjectDetection, name, "an object detector", changes)


def load_backbone(name: str) -> Any:
    return _load(transformers.AutoModel, name, "a model", {})


def load_config(name: str) -> Any:
    return _load(transformers.AutoConfig, name, "a model", None)


def _load(kind: Any, name: str, what: str, changes: dict[str, Any] | None) -> Any:
    """Only safetensors weights are read, and none of the model's own code is run."""
    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    options = {} if changes is None else {"use_safetensors": True, **changes}
    try:
        return kind.from_pretrained(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        problem = f"the hub does not serve {what} of this name"
        if Path(name).is_dir():
            problem = f"holds no {what.partition(' ')[2]}"
        raise InputError(f"{name}: {problem} ({reason})") from error
