"""Loads a detector that `transformers` knows, from huggingface.co or a folder."""

from pathlib import Path
from typing import Any

import transformers

from skysweep.errors import InputError


def load_transformer(name: str, **changes: Any) -> Any:
    """Only safetensors weights are read, and none of the model's own code is run."""
    try:
        return transformers.AutoModelForObjectDetection.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, **changes
        )
    except (OSError, ValueError) as error:
        place = "the folder holds no" if Path(name).is_dir() else "the hub does not serve this"
        reason = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(f"{name}: {place} object detector ({reason})") from error
