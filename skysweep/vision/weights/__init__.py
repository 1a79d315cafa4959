"""The shipped models, and the user's files that replace them."""

from pathlib import Path

from skysweep.core.errors import InputError

SHIPPED_MODELS = Path(__file__).parent


def check_model_dir(model_dir: Path | None) -> None:
    """Refuse a folder with no model in it, where the shipped ones would silently stand in."""
    names = (file.name for file in SHIPPED_MODELS.iterdir() if not file.name.startswith("_"))
    if model_dir is not None and not any((model_dir / name).is_file() for name in names):
        raise InputError(f"{model_dir}: not a folder with a model in it, as `skysweep export` writes")


def model_file(name: str, model_dir: Path | None) -> Path:
    """A file from the user's model folder, or the shipped one where the folder has none of that name."""
    if model_dir is not None and (model_dir / name).is_file():
        return model_dir / name
    return SHIPPED_MODELS / name


def wrong_format(path: Path, found: object, wanted: int) -> InputError:
    return InputError(f"{path}: format {found}, but this version of Skysweep reads format {wanted}")
