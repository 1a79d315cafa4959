"""Saves pictures with their boxes drawn on."""

from collections.abc import Sequence
from pathlib import Path

import cv2

from skysweep.core.files import unique_stems
from skysweep.footage.video.files import encode_jpeg
from skysweep.vision.finder import Result

_COLOUR = (0, 220, 255)


class Drawings:
    """A folder of JPEGs named after their sources, none of which it overwrites."""

    def __init__(self, folder: Path, sources: Sequence[Path]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._stems = dict(zip(sources, unique_stems(sources), strict=True))
        self._sources = {source.resolve() for source in sources}

    def save(self, source: Path, frame: int | None, result: Result) -> None:
        canvas = result.image.copy()
        line_px, font = max(1, round(max(canvas.shape) / 1200)), cv2.FONT_HERSHEY_SIMPLEX
        for person in result.people:
            x0, y0, x1, y1 = map(round, person.box)
            cv2.rectangle(
                canvas, (x0 - line_px, y0 - line_px), (x1 + line_px, y1 + line_px), _COLOUR, line_px
            )
            text = f"{person.score:.2f}" + ("" if person.label == "person" else f" {person.label}")
            origin = x0, max(y0 - 4 * line_px, 12 * line_px)
            cv2.putText(canvas, text, origin, font, 0.4 * line_px, _COLOUR, line_px, cv2.LINE_AA)
        path = self._folder / f"{self._stems[source]}{'' if frame is None else f'-{frame:06d}'}.jpg"
        while path.resolve() in self._sources:
            path = path.with_suffix(".boxes.jpg")
        path.write_bytes(encode_jpeg(canvas, quality=90))
