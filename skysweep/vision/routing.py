"""Which enhancers a picture goes through. Both profiles call this."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from skysweep.core.types import Enhancement, Image
from skysweep.vision.spec import DetectorSpec
from skysweep.vision.types import Weather

_NEWEST_FRAME_SHARE = 0.4
"""This is under a half, so that one odd frame cannot change a settled route, but two can."""

_ENHANCERS = {"none": [], "stretch": ["stretch"], "routed": ["dark", "fog", "snow"], "unified": ["unified"]}


def smooth_weather(current: Weather, previous: Weather | None) -> Weather:
    """The weather along a stream. A switch to or from a thermal camera takes effect at once."""
    if previous is None or (current.thermal > 0.5) != (previous.thermal > 0.5):
        return current
    pairs = zip(current, previous, strict=True)
    return Weather(*(old + _NEWEST_FRAME_SHARE * (new - old) for new, old in pairs))


@dataclass(frozen=True)
class Router:
    enhancement: Enhancement
    edge_filter: bool

    @classmethod
    def for_detector(
        cls, model_dir: Path | None, enhancement: Enhancement | None = None, edge_filter: bool | None = None
    ) -> "Router":
        """Choices left as None follow what the detector was trained behind."""
        spec = DetectorSpec.load(model_dir)
        return cls(enhancement or spec.enhancement, spec.edge_filter if edge_filter is None else edge_filter)

    @property
    def enhancers(self) -> list[str]:
        """Every enhancer that some weather would select."""
        return self.route(Weather(fog=1.0, dark=1.0, snow=1.0, thermal=0.0))

    def route(self, weather: Weather) -> list[str]:
        """The enhancers for this weather, undoing the outermost degradation first."""
        names = []
        if weather.conditions and "thermal" not in weather.conditions:
            names = _ENHANCERS[self.enhancement]
            if self.enhancement == "routed":
                names = [name for name in names if name in weather.conditions]
        return [*names, "edge"] if self.edge_filter else list(names)

    def enhance(self, image: Image, weather: Weather, run: Callable[[str, Image], Image]) -> Image:
        """The picture after `run` has applied each enhancer on its route."""
        for name in self.route(weather):
            image = run(name, image)
        return image
