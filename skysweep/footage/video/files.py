"""Finding pictures and videos, and reading a picture."""

import io
import os
import warnings
from pathlib import Path
from typing import IO, cast

import cv2
import numpy as np
import PIL.Image

from skysweep.core.errors import InputError
from skysweep.core.files import require_content
from skysweep.core.types import Image

PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
VIDEO_SUFFIXES = frozenset(
    {".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm"}
)

MAX_PICTURE_PIXELS = 210_000_000
"""This is a little above the largest real cameras, of 200 MP."""

_PICTURE_FORMATS = "JPEG", "TIFF", "PNG", "WEBP", "BMP"
_MOST_JPEG_PIXELS_A_BYTE = 512
"""Even a blank JPEG needs a bit for each block of 8 × 8 pixels."""

# Pillow's own limit is below real cameras'. It warns above this one, where `open_picture` refuses.
PIL.Image.MAX_IMAGE_PIXELS = MAX_PICTURE_PIXELS
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


def read_picture(path: Path) -> Image:
    """The picture, turned upright by its EXIF orientation."""
    require_content(path)
    try:
        return decode_picture(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def open_picture(file: IO[bytes], name: str) -> PIL.Image.Image:
    """Reads the header alone, and refuses a picture whose pixels would not fit in memory."""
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
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
