"""The vision stages as models of Triton's Python backend, whose interpreter has no Pydantic."""

import importlib
import json
import math
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from skysweep.core.types import Enhancement, Image, Precision
from skysweep.vision.detector import Detector
from skysweep.vision.engine import Engine
from skysweep.vision.enhancers import load_enhancer
from skysweep.vision.opinion import Opinion, load_opinion
from skysweep.vision.predictor import Predictor
from skysweep.vision.routing import Router, smooth_weather
from skysweep.vision.runtime import Processor
from skysweep.vision.types import Weather

STAGE_FAULT = "stage failed on this picture"
"""Marks a failure that trying again would not mend, unlike one of the server."""

_Tensors = dict[str, NDArray[Any]]


class _Stage(ABC):
    def initialize(self, arguments: dict[str, str]) -> None:
        self._backend = importlib.import_module("triton_python_backend_utils")
        name, folder = arguments["model_name"], os.environ.get("SKYSWEEP_MODELS__FOLDER")
        model_dir = Path(folder) if folder else None
        precision = cast(Precision, os.environ.get("SKYSWEEP_MODELS__PRECISION", "auto"))
        if arguments["model_instance_kind"] == "GPU":
            try:
                from skysweep.vision.cuda import Gpu

                return self._load(name, model_dir, Gpu(int(arguments["model_instance_device_id"]), precision))
            except Exception as error:  # A slow search is better than none.
                self._backend.Logger.log_warn(f"{name} runs on the processor, as the GPU failed: {error!r}")
        instances = sum(group["count"] for group in json.loads(arguments["model_config"])["instance_group"])
        threads = max(len(os.sched_getaffinity(0)) // instances, 1)
        return self._load(name, model_dir, Processor(threads, precision))

    def execute(self, requests: list[Any]) -> list[Any]:
        backend = self._backend
        inputs = [{tensor.name(): tensor.as_numpy() for tensor in each.inputs()} for each in requests]
        try:
            answers = self._run_all(inputs)
        except Exception as error:
            if requests[1:]:  # One picture must not fail the other drones' requests.
                return [self.execute([each])[0] for each in requests]
            ours = not isinstance(error, backend.TritonModelException)
            reason = f"{STAGE_FAULT}: {error!r}" if ours else str(error)
            return [backend.InferenceResponse(error=backend.TritonError(reason))]
        return [
            backend.InferenceResponse([backend.Tensor(name, np.ascontiguousarray(one[name])) for name in one])
            for one in answers
        ]

    @abstractmethod
    def _load(self, name: str, model_dir: Path | None, engine: Engine) -> None: ...

    @abstractmethod
    def _run_all(self, requests: list[_Tensors]) -> list[_Tensors]: ...


class PredictorStage(_Stage):
    def _load(self, name: str, model_dir: Path | None, engine: Engine) -> None:
        # A thumbnail is not worth sending to a GPU.
        self._predictor = Predictor(model_dir, Processor(threads=1))

    def _run_all(self, requests: list[_Tensors]) -> list[_Tensors]:
        return [{"WEATHER": np.array(self._weather(each), np.float32)} for each in requests]

    def _weather(self, inputs: _Tensors) -> Weather:
        before = inputs["PREVIOUS_WEATHER"]
        previous = None if np.isnan(before).any() else Weather(*before.tolist())
        return smooth_weather(self._predictor(inputs["IMAGE"]), previous)


class RouterStage(_Stage):
    def _load(self, name: str, model_dir: Path | None, engine: Engine) -> None:
        enhancement = cast(Enhancement | None, os.environ.get("SKYSWEEP_MODELS__ENHANCEMENT"))
        edge_filter = os.environ.get("SKYSWEEP_MODELS__EDGE_FILTER")
        self._router = Router.for_detector(
            model_dir, enhancement, edge_filter.lower() == "true" if edge_filter else None
        )

    def _run_all(self, requests: list[_Tensors]) -> list[_Tensors]:
        return [
            {"ENHANCED": self._router.enhance(each["IMAGE"], Weather(*each["WEATHER"].tolist()), self._call)}
            for each in requests
        ]

    def _call(self, enhancer: str, image: Image) -> Image:
        reply = self._backend.InferenceRequest(
            model_name=f"enhancer_{enhancer}",
            inputs=[self._backend.Tensor("IMAGE", image)],
            requested_output_names=["ENHANCED"],
        ).exec()
        if reply.has_error():
            raise self._backend.TritonModelException(reply.error().message())
        return np.array(reply.output_tensors()[0].as_numpy(), np.uint8)


class EnhancerStage(_Stage):
    def _load(self, name: str, model_dir: Path | None, engine: Engine) -> None:
        self._enhance = load_enhancer(name.removeprefix("enhancer_"), model_dir, engine)

    def _run_all(self, requests: list[_Tensors]) -> list[_Tensors]:
        return [{"ENHANCED": self._enhance(each["IMAGE"])} for each in requests]


class DetectorStage(_Stage):
    """Triton batches its requests, so each tensor has a first axis of length 1."""

    def _load(self, name: str, model_dir: Path | None, engine: Engine) -> None:
        self._detector = Detector(model_dir, engine)
        self._detector(np.zeros((64, 64, 3), np.uint8))  # An engine that cannot run fails here, not on video.

    def _run_all(self, requests: list[_Tensors]) -> list[_Tensors]:
        return [
            {"BOXES": found.boxes[None], "SCORES": found.scores[None], "CLASSES": found.classes[None]}
            for found in self._detector.detect_all([each["IMAGE"][0] for each in requests])
        ]


class OpinionStage(_Stage):
    def _load(self, name: str, model_dir: Path | None, engine: Engine) -> None:
        # This must load even with no model named, or Triton would not start with the whole repository.
        folder = os.environ.get("SKYSWEEP_MODELS__SECOND_OPINION") or "off"
        self._opinion: Opinion = (
            (lambda _: math.nan) if folder in ("auto", "off") else load_opinion(Path(folder), engine)
        )
        self._opinion(np.zeros((64, 64, 3), np.uint8))

    def _run_all(self, requests: list[_Tensors]) -> list[_Tensors]:
        return [{"SHIFT": np.array([self._opinion(each["IMAGE"])], np.float32)} for each in requests]
