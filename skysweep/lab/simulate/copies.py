"""Writes degraded copies of pictures, videos and labelled sets."""

import os
import shutil
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml

from skysweep.core.errors import InputError
from skysweep.core.files import require_content
from skysweep.footage.telemetry.formats.srt import find_srt
from skysweep.footage.video.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, read_picture
from skysweep.footage.video.reader import VideoFile
from skysweep.lab.simulate.encoder import H264Writer
from skysweep.lab.simulate.weather import CONDITIONS, SteadyWeather

_MEDIA_SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES
_H264_SUFFIXES = {".m4v", ".mkv", ".mov", ".mp4", ".ts"}
_LABEL_SUFFIXES = {".json", ".txt", ".xml", ".yaml", ".yml"}
_VOC_MASK_FOLDERS = {"SegmentationClass", "SegmentationObject"}
_RANDOM_STRENGTHS = (0.3, 1.0)
# The quality is high because a dark picture has few levels, which compression would erase.
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 98)


def list_sources(source: Path, on_error: Callable[[OSError], None]) -> tuple[Path, list[Path]]:
    """The folder that names are relative to, and the files in it to degrade or to carry over."""
    if not source.is_dir():
        require_content(source)
        if source.suffix.lower() not in _MEDIA_SUFFIXES:
            raise InputError(f"{source}: not a picture or a video; for a labelled set, name its folder")
        srt = find_srt(source) if source.suffix.lower() in VIDEO_SUFFIXES else None
        return source.parent, [source, srt] if srt else [source]
    files = []
    for parent, folders, names in os.walk(source, onerror=on_error, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    if not any(file.suffix.lower() in _MEDIA_SUFFIXES for file in files):
        raise InputError(f"{source}: the folder holds no picture or video")
    return source, sorted(files)


@dataclass(frozen=True)
class Copy:
    """The tree under `root` in one condition, under `out`. Without a strength, each file draws its own."""

    root: Path
    out: Path
    condition: str
    strength: float | None
    seed: int

    def target(self, file: Path) -> Path:
        """Where `file` goes. Names stay as they are, so labels of any form stay valid."""
        target = self.out / file.relative_to(self.root)
        cannot_hold_h264 = file.suffix.lower() in VIDEO_SUFFIXES - _H264_SUFFIXES
        return target.with_suffix(".mp4") if cannot_hold_h264 else target

    def write(self, file: Path) -> None:
        """Degrade a picture or a video; carry any other file over."""
        target, suffix = self.target(file), file.suffix.lower()
        target.parent.mkdir(parents=True, exist_ok=True)
        # An old copy goes first: it may be a link to the original, or outlive an original that now fails.
        target.unlink(missing_ok=True)
        if suffix in VIDEO_SUFFIXES:
            self._write_video(file, target)
        elif suffix in PICTURE_SUFFIXES and file.parent.name not in _VOC_MASK_FOLDERS:
            image = self._weather(file, codec=True)(read_picture(file))
            options = _JPEG_OPTIONS if suffix in {".jpg", ".jpeg"} else ()
            target.write_bytes(cv2.imencode(suffix, image, options)[1].tobytes())
        elif suffix in _LABEL_SUFFIXES:
            target.write_bytes(self._repointed(file, target))
        else:
            shutil.copyfile(file, target)

    def _weather(self, file: Path, *, codec: bool) -> SteadyWeather:
        # Seeded by name, so that a file's weather does not depend on which others are in the set.
        name = zlib.crc32(os.fsencode(file.relative_to(self.root).as_posix()))
        rng = np.random.default_rng((self.seed, CONDITIONS.index(self.condition), name))
        drawn = rng.uniform(*_RANDOM_STRENGTHS)
        strength = drawn if self.strength is None else self.strength
        return SteadyWeather(self.condition, strength, rng, codec=codec)

    def _write_video(self, file: Path, target: Path) -> None:
        weather = self._weather(file, codec=False)
        with VideoFile(file) as video:
            size_px = video.codec.width_px, video.codec.height_px
            with H264Writer(target, size_px, 1 / video.frame_interval_s) as writer:
                for time_s, image in video.frames():
                    writer.write(weather(image), time_s)

    def _repointed(self, file: Path, target: Path) -> bytes:
        """A label file whose paths lead to the copy, and not back to the clear pictures."""
        old, new = (os.fsencode(folder.resolve().as_posix() + "/") for folder in (self.root, self.out))
        content = file.read_bytes().replace(old, new)
        if file.suffix.lower() not in {".yaml", ".yml"}:
            return content
        try:
            yolo = yaml.safe_load(file.read_bytes())
        except yaml.YAMLError as error:
            raise InputError(f"{file}: not YAML") from error
        if not (isinstance(yolo, dict) and "names" in yolo and isinstance(yolo.get("path"), str)):
            return content
        base, root = (file.parent / yolo["path"]).resolve(), self.root.resolve()
        moved = self.out / base.relative_to(root) if base.is_relative_to(root) else target.parent
        repointed = yaml.safe_load(content) | {"path": str(moved.resolve())}
        return yaml.safe_dump(repointed, sort_keys=False).encode()
