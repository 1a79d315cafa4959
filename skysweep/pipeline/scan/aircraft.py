"""Which of a scan's files came from one aircraft: they share its errors, and must not confirm each other."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from skysweep.core.files import unique_stems
from skysweep.footage.video.files import PICTURE_SUFFIXES
from skysweep.geo.earth import distance_m
from skysweep.search.incidents.looks import FrameLocation

_LENS = re.compile(r"(?i)[_-](w|z|t|s|v|d|ir|rgb|wide|zoom|thermal|thrm|scrn)$")
_SAME_MOMENT_S = 3.0
_FASTEST_M_S = 25.0


class FileEnds(NamedTuple):
    """A file's first and last look."""

    first: FrameLocation
    last: FrameLocation


def name_drones(files: Sequence[Path], spans: Mapping[Path, FileEnds]) -> list[str]:
    """A drone id for each file. A folder's photos take its name; joined videos take that of their first."""
    owners = [file.absolute().parent if file.suffix.lower() in PICTURE_SUFFIXES else file for file in files]
    groups = DisjointSet(owners)
    for one, other in combinations([owner for owner in owners if owner in spans], 2):
        if one.parent == other.parent and _same_aircraft(one, spans[one], other, spans[other]):
            groups.merge(one, other)
    leaders = [min(groups.subset(owner)) for owner in owners]
    distinct = list(dict.fromkeys(leaders))
    names = dict(zip(distinct, unique_stems(distinct), strict=True))
    return [names[leader] for leader in leaders]


def _same_aircraft(one: Path, one_span: FileEnds, other: Path, other_span: FileEnds) -> bool:
    if _pattern(one) != _pattern(other):
        return False
    lenses = {lens[1].lower() for path in (one, other) if (lens := _LENS.search(path.stem))}
    if len(lenses) == 2 and _meet(one_span.first, other_span.first):
        return True
    earlier, later = sorted([one_span, other_span], key=lambda span: span.first.time)
    return later.first.time > earlier.last.time - 0.5 > earlier.first.time and _meet(
        earlier.last, later.first
    )


def _pattern(path: Path) -> str:
    return re.sub(r"[\d_]+", "", _LENS.sub("", path.stem)).lower()


def _meet(one: FrameLocation, other: FrameLocation) -> bool:
    here, there = (each.pose.position if each.pose else None for each in (one, other))
    apart_s = abs(one.time - other.time)
    if here is None or there is None or apart_s > _SAME_MOMENT_S:
        return False
    return distance_m(here, there) <= 3 + _FASTEST_M_S * apart_s
