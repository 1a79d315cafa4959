"""Finding pictures and videos, and reading a picture."""

import io
import os
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, cast

import cv2
import numpy as np
import PIL.Image

from skysweep.errors import InputError
from skysweep.vision.types import Image

PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
VIDEO_SUFFIXES = frozenset(
    {".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm"}
)

MAX_PICTURE_PIXELS = 210_000_000
"""A little above the largest real cameras, of 200 MP."""

_PICTURE_FORMATS = "JPEG", "TIFF", "PNG", "WEBP", "BMP"
_MOST_JPEG_PIXELS_A_BYTE = 512
"""Even a blank JPEG needs a bit for each block of 8 × 8 pixels."""
_MAX_STEM_LENGTH = 100

# Pillow's own limit is below real cameras'. It warns above this one, where `open_picture` refuses.
PIL.Image.MAX_IMAGE_PIXELS = MAX_PICTURE_PIXELS
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def find_files(
    paths: Iterable[Path], suffixes: Collection[str] | None, on_error: Callable[[InputError], None]
) -> Iterator[Path]:
    """Each file named, and those with one of `suffixes`, or all, under each folder named, once each."""
    seen: set[Path] = set()
    for path in paths:
        found = [path]
        if path.is_dir():
            found = sorted(_walk(path, on_error))
            found = [file for file in found if suffixes is None or file.suffix.lower() in suffixes]
            if not found and suffixes:
                on_error(InputError(f"{path}: the folder holds no {', '.join(sorted(suffixes))} file"))
        for file in found:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file


def _walk(top: Path, on_error: Callable[[InputError], None]) -> Iterator[Path]:
    """Hidden files are passed over: macOS leaves a `._` twin of every file on a memory card."""

    def report(error: OSError) -> None:
        on_error(InputError(f"{error.filename}: {error.strerror}"))

    visited = {top.resolve()}
    for folder, folders, files in os.walk(top, onerror=report, followlinks=True):
        targets = {Path(folder, name).resolve(): name for name in sorted(folders) if name[0] != "."}
        folders[:] = [name for target, name in targets.items() if target not in visited]
        visited.update(targets)
        yield from (Path(folder, name) for name in files if name[0] != ".")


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


def open_picture(file: IO[bytes], name: str) -> PIL.Image.Image:
    """The header alone, once it is known that the pixels would fit in memory."""
    too_large = f"{name}: the picture is over the limit of {MAX_PICTURE_PIXELS // 10**6} megapixels"
    try:
        picture = PIL.Image.open(file, formats=_PICTURE_FORMATS)
    except PIL.Image.DecompressionBombError:
        raise InputError(too_large) from None
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: not a picture, or a damaged one") from error
    if (pixels := picture.width * picture.height) > MAX_PICTURE_PIXELS:
        raise InputError(too_large)
    if picture.format in ("JPEG", "MPO") and pixels > _MOST_JPEG_PIXELS_A_BYTE * file.seek(0, os.SEEK_END):
        raise InputError(f"{name}: the file is too short for its {picture.width} × {picture.height} pixels")
    return picture


def decode_picture(content: bytes, name: str) -> Image:
    """As `read_picture`, from a file's bytes."""
    open_picture(io.BytesIO(content), name)
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error as error:
        raise InputError(f"{name}: the picture is damaged") from error
    if image is None:
        raise InputError(f"{name}: not a picture, or a damaged one")
    return cast(Image, image)


def encode_jpeg(image: Image, quality: int = 85) -> bytes:
    """The picture as a JPEG file."""
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
