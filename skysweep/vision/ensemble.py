"""The ensemble in this process, on OpenVINO."""

from pathlib import Path

from skysweep.core.types import Enhancement, Image, Precision
from skysweep.vision.detector import Detector
from skysweep.vision.enhancers import load_enhancer
from skysweep.vision.predictor import Predictor
from skysweep.vision.routing import Router, smooth_weather
from skysweep.vision.runtime import Processor
from skysweep.vision.types import Analysis, Weather
from skysweep.vision.weights import check_model_dir


class LocalEnsemble:
    """Predictor, enhancers and detector. One thread at a time may call it."""

    def __init__(
        self,
        model_dir: Path | None = None,
        threads: int = 0,
        enhancement: Enhancement | None = None,
        edge_filter: bool | None = None,
        precision: Precision = "auto",
    ) -> None:
        check_model_dir(model_dir)
        self._router = Router.for_detector(model_dir, enhancement, edge_filter)
        engine = Processor(threads, precision)
        self._predictor = Predictor(model_dir, engine)
        self._enhancers = {name: load_enhancer(name, model_dir, engine) for name in self._router.enhancers}
        self._detector = Detector(model_dir, engine)

    def analyse(self, image: Image, previous: Weather | None = None) -> Analysis:
        weather = smooth_weather(self._predictor(image), previous)
        enhanced = self._router.enhance(image, weather, lambda name, source: self._enhancers[name](source))
        return Analysis(weather, self._detector(enhanced))
