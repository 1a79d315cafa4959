"""The vision stages as models of Triton's Python backend, whose interpreter has no Pydantic."""

import importlib
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from skysweep.vision.detector import Detector
from skysweep.vision.enhancers import load_enhancer
from skysweep.vision.predictor import Predictor
from skysweep.vision.routing import Router, smooth_weather
from skysweep.vision.types import Enhancement, Image, Precision, Weather

STAGE_FAULT = "stage failed on this picture"
"""Marks a failure that trying again would not mend, unlike one of the server."""

_Tensors = dict[str, NDArray[Any]]


class _Stage(ABC):
    def initialize(self, arguments: dict[str, str]) -> None:
        self._backend = importlib.import_module("triton_python_backend_utils")
        folder = os.environ.get("SKYSWEEP_MODELS__FOLDER")
        self._load(arguments["model_name"], Path(folder) if folder else None)

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self._respond(request) for request in requests]

    def _respond(self, request: Any) -> Any:
        backend = self._backend
        try:
            outputs = self._run({tensor.name(): tensor.as_numpy() for tensor in request.inputs()})
        except backend.TritonModelException as error:
            return backend.InferenceResponse(error=backend.TritonError(str(error)))
        except Exception as error:  # One picture must not fail the other drones' requests.
            return backend.InferenceResponse(error=backend.TritonError(f"{STAGE_FAULT}: {error!r}"))
        tensors = [backend.Tensor(name, np.ascontiguousarray(array)) for name, array in outputs.items()]
        return backend.InferenceResponse(tensors)

    @abstractmethod
    def _load(self, name: str, model_dir: Path | None) -> None: ...

    @abstractmethod
    def _run(self, inputs: _Tensors) -> _Tensors: ...


class PredictorStage(_Stage):
    def _load(self, name: str, model_dir: Path | None) -> None:
        self._predictor = Predictor(model_dir, threads=1)

    def _run(self, inputs: _Tensors) -> _Tensors:
        before = inputs["PREVIOUS_WEATHER"]
        previous = None if np.isnan(before).any() else Weather(*before.tolist())
        return {"WEATHER": np.array(smooth_weather(self._predictor(inputs["IMAGE"]), previous), np.float32)}


class RouterStage(_Stage):
    def _load(self, name: str, model_dir: Path | None) -> None:
        enhancement = cast(Enhancement | None, os.environ.get("SKYSWEEP_MODELS__ENHANCEMENT"))
        edge_filter = os.environ.get("SKYSWEEP_MODELS__EDGE_FILTER")
        self._router = Router.for_detector(
            model_dir, enhancement, edge_filter.lower() == "true" if edge_filter else None
        )

    def _run(self, inputs: _Tensors) -> _Tensors:
        return {
            "ENHANCED": self._router.enhance(
                inputs["IMAGE"], Weather(*inputs["WEATHER"].tolist()), self._call
            )
        }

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
    def _load(self, name: str, model_dir: Path | None) -> None:
        self._enhance = load_enhancer(name.removeprefix("enhancer_"), model_dir)

    def _run(self, inputs: _Tensors) -> _Tensors:
        return {"ENHANCED": self._enhance(inputs["IMAGE"])}


class DetectorStage(_Stage):
    def _load(self, name: str, model_dir: Path | None) -> None:
        precision = cast(Precision, os.environ.get("SKYSWEEP_MODELS__PRECISION", "auto"))
        self._detector = Detector(model_dir, 1, precision)

    def _run(self, inputs: _Tensors) -> _Tensors:
        found = self._detector(inputs["IMAGE"])
        return {"BOXES": found.boxes, "SCORES": found.scores, "CLASSES": found.classes}
