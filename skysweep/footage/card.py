"""Sorts a memory card's files into those to analyse and those to list as not analysed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skysweep.core.errors import InputError
from skysweep.core.files import find_files, require_content
from skysweep.footage.video.files import PICTURE_SUFFIXES, VIDEO_SUFFIXES, open_picture

_READABLE = PICTURE_SUFFIXES | VIDEO_SUFFIXES
# Only what surely holds no picture is passed over, so that a camera's new format is listed and not missed.
_NOT_FOOTAGE = frozenset(
    {".ass", ".html", ".ini", ".json", ".md", ".pdf", ".skysweep", ".xml", ".xmp", ".yaml"}  # Documents.
    | {".geojson", ".gis", ".gpx", ".kml", ".kmz"}  # Maps and routes.
    | {".mrk", ".nav", ".obs", ".pbk", ".rtb", ".rtk"}  # Satellite observations.
    | {".dat", ".db", ".db-shm", ".db-wal", ".idx", ".log", ".ulg"}  # Indexes, and logs that are not read.
)
_PREVIEWS = frozenset({".lrf", ".lrv", ".scr", ".thm"})
_TWINS = _PREVIEWS | {".arw", ".cr2", ".cr3", ".dng", ".gpr", ".heic", ".nef", ".raw"}
"""Formats that a camera writes beside a JPEG or video of the same name, and of the same scene."""
_NOTHING = "it holds no picture or video"


class Unread(NamedTuple):
    """A file that will not be analysed."""

    path: Path
    reason: str
    has_twin: bool = False
    """Whether another file, which will be analysed, shows the same."""

    @classmethod
    def because(cls, path: Path, error: InputError | OSError) -> "Unread":
        return cls(path, getattr(error, "strerror", None) or str(error).removeprefix(f"{path}: "))

    @property
    def is_footage(self) -> bool:
        """False for a mistyped name or an empty folder, which leaves nothing unsearched."""
        return self.path.exists() and self.reason != _NOTHING


class MemoryCard(NamedTuple):
    lengths_s: dict[Path, float]
    """The length of each file that opens. It is 0 for a photo, and for a video that does not say."""
    unread: list[Unread]


def read_card(paths: Sequence[Path]) -> MemoryCard:
    """Every file under `paths` that could hold a picture is in one part of the result or the other."""
    card = MemoryCard({}, [])

    def refuse(error: InputError) -> None:
        path, _, reason = str(error).rpartition(": ")
        card.unread.append(Unread(Path(path), reason))

    found = [file for file in find_files(paths, None, refuse) if not _is_scan_result(file)]
    # A shell pattern such as `DJI_*` names each video's SRT too.
    footage = [file for file in found if _may_be_footage(file.suffix.lower()) or not file.exists()]
    for file in footage:
        try:
            card.lengths_s[file] = _length_s(file, is_named=file in paths)
        except (InputError, OSError) as error:
            card.unread.append(Unread.because(file, error))
    for path in paths:
        if not footage or (path.is_dir() and not any(file.is_relative_to(path) for file in footage)):
            card.unread.append(Unread(path, _NOTHING))
    return card._replace(unread=_with_twins(card))


def duration_s(path: Path) -> float:
    """Gives 0 for a photo or a video that does not say, and raises `InputError` for any other file."""
    require_content(path)
    if path.suffix.lower() in PICTURE_SUFFIXES:
        with path.open("rb") as file:
            open_picture(file, str(path))
        return 0.0
    from skysweep.footage.video.reader import VideoFile  # A picture need not wait for FFmpeg to load.

    with VideoFile(path) as video:
        return video.duration_s


def _may_be_footage(suffix: str) -> bool:
    if suffix in _READABLE:
        return True
    from skysweep.footage.telemetry.formats import all_formats, suffixes_of  # Pictures need not wait for it.

    return suffix not in _NOT_FOOTAGE and suffix not in suffixes_of(all_formats())


def _length_s(file: Path, is_named: bool) -> float:
    suffix = file.suffix.lower()
    # FFmpeg reads more containers than are listed, so a file that is named is tried as a video.
    if suffix not in _READABLE and (not is_named or suffix in _TWINS) and file.exists():
        raise InputError(f"{suffix or 'this kind of'} files cannot be read: convert it to JPEG or MP4")
    return duration_s(file)


def _with_twins(card: MemoryCard) -> list[Unread]:
    beside = {(file.parent, file.stem): file for file in card.lengths_s}
    anywhere = {file.stem: file for file in card.lengths_s}  # DJI keeps thumbnails in a folder of their own.
    listed = []
    for each in card.unread:
        suffix, stem = each.path.suffix.lower(), each.path.stem
        twin = anywhere.get(stem) if suffix in _PREVIEWS else beside.get((each.path.parent, stem))
        if twin and suffix in _TWINS:
            each = Unread(each.path, f"{twin.name} shows the same", has_twin=True)
        listed.append(each)
    return listed


def _is_scan_result(file: Path) -> bool:
    return file.parent.stem == "pictures" and any(file.parent.parent.glob("incidents*.geojson"))
