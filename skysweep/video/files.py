"""Finding pictures and videos, and reading a picture."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from skysweep.errors import InputError
from skysweep.vision.types import Image

PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
VIDEO_SUFFIXES = frozenset({".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".ts", ".webm"})

_MAX_STEM_LENGTH = 100


def find_files(
    paths: Iterable[Path], suffixes: Collection[str], on_error: Callable[[InputError], None]
) -> Iterator[Path]:
    """Each file named, and those with one of `suffixes` under each folder named, once each.

    Hidden files are passed over: macOS leaves a `._` twin of every file on a memory card.
    """
    seen: set[Path] = set()
    for path in paths:
        found = [path]
        if path.is_dir():
            found = sorted(
                file
                for file in path.rglob("*")
                if file.suffix.lower() in suffixes
                and not file.is_dir()
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
            )
            if not found:
                on_error(InputError(f"{path}: the folder holds no {', '.join(sorted(suffixes))} file"))
        for file in found:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file


def printable(text: str) -> str:
    """`text` with `_` for control characters, and for bytes of a file name that are not UTF-8."""
    return "".join(character if character.isprintable() else "_" for character in text)


def unique_stems(paths: Sequence[Path]) -> list[str]:
    """A name for each file: its stem, numbered where several memory cards hold a `DJI_0001`."""
    stems = [printable(path.stem)[:_MAX_STEM_LENGTH].strip() or "_" for path in paths]
    counts = Counter(stem.casefold() for stem in stems)
    taken, names = set(counts), []
    for stem in stems:
        name, number = stem, 0
        while counts[stem.casefold()] > 1 and name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


def require_content(path: Path) -> None:
    """Raise `InputError` unless `path` is a file with something in it."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_file():
        raise InputError(f"{path}: not a file")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")


def read_picture(path: Path) -> Image:
    """The picture, turned upright by its EXIF orientation."""
    require_content(path)
    try:
        return decode_picture(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def decode_picture(content: bytes, name: str) -> Image:
    """As `read_picture`, from a file's bytes."""
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error as error:
        raise InputError(f"{name}: the picture is too large or damaged") from error
    if image is None:
        raise InputError(f"{name}: not a picture, or a damaged one")
    return cast(Image, image)


def encode_jpeg(image: Image, quality: int = 85) -> bytes:
    """The picture as a JPEG file."""
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
