"""Runs the exported networks on an NVIDIA card, through ONNX Runtime."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from skysweep.core.errors import ServiceError
from skysweep.core.types import Precision
from skysweep.vision.engine import Net, Shape, ShapeCache
from skysweep.vision.peaks import MOST_PEAKS, WEAKEST_LOGIT, Peaks

# This does the work of `find_peaks` on the GPU, so that a thousand rows leave it and not five whole maps.
_PEAKS = f"""
<ir_version: 8, opset_import: ["" : 17]>
peaks (float[N, C, H, W] logits, float[N, 4, H, W] edges) => (
    float[N, K] top, int64[N, K] cells, int64[N, 1, K] top_classes, float[N, 4, K] top_edges, int64[1] width
) <float nothing = {{-1e4}}, int64[1] most = {{{MOST_PEAKS}}}, int64[2] flat = {{0, -1}},
   int64[3] rows = {{0, 0, -1}}, int64[1] second = {{1}}, int64[3] four = {{1, 4, 1}}> {{
    best = ReduceMax<axes = [1]>(logits)
    around = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(best)
    is_peak = Equal(best, around)
    only_peaks = Where(is_peak, best, nothing)
    listed = Reshape(only_peaks, flat)
    cell_count = Shape<start = 1>(listed)
    count = Min(cell_count, most)
    top, cells = TopK(listed, count)
    places = Unsqueeze(cells, second)
    classes = ArgMax<axis = 1>(logits)
    listed_classes = Reshape(classes, rows)
    top_classes = GatherElements<axis = 2>(listed_classes, places)
    listed_edges = Reshape(edges, rows)
    each_edge = Expand(places, four)
    top_edges = GatherElements<axis = 2>(listed_edges, each_edge)
    width = Shape<start = 3>(logits)
}}
"""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gpu:
    """An `Engine`. With `device` None the same graphs run on the processor, which is only good for tests."""

    device: int | None
    precision: Precision = "auto"
    batch_pixels: int = 8 * 2**20

    def network(self, path: Path) -> Net:
        return _Network(onnx.load(path), self.device)

    def normalising(self, path: Path) -> Net:
        return _Network(self._half_precision(path), self.device)

    def peak_finder(self, path: Path) -> Callable[[NDArray[Any]], list[Peaks]]:
        model, tail = self._half_precision(path), onnx.parser.parse_model(_PEAKS)
        tail.ir_version = model.ir_version
        joins = [(name, name) for name in ("logits", "edges")]
        network = _Network(onnx.compose.merge_models(model, tail, joins, prefix2="peaks/"), self.device)

        def find(images: NDArray[Any]) -> list[Peaks]:
            logits, cells, classes, edges, (width,) = network(images)
            counts = (logits > WEAKEST_LOGIT).sum(1)
            return [
                Peaks(
                    logits[at, :n], *np.divmod(cells[at, :n], width), classes[at, 0, :n], edges[at, :, :n].T
                )
                for at, n in enumerate(counts)
            ]

        return find

    def _half_precision(self, path: Path) -> onnx.ModelProto:
        model = onnx.load(path)
        if self.precision == "full":
            return model
        graph, parts = model.graph, onnx.utils.Extractor(onnx.shape_inference.infer_shapes(model))
        cut = next(node for node in graph.node if node.op_type == "Conv").input[0]
        front = parts.extract_model([graph.input[0].name], [cut])
        back = parts.extract_model([cut], [output.name for output in graph.output])
        halved = OnnxModel(convert_float_to_float16(back, keep_io_types=True))
        halved.topological_sort()
        return onnx.compose.merge_models(front, halved.model, [(cut, cut)], prefix1="front/")


class _Network:
    """A shape that recurs gets a CUDA graph, which launches the whole network in one call."""

    def __init__(self, model: onnx.ModelProto, device: int | None) -> None:
        self._model, self._device = model.SerializeToString(), device
        self._any_shape = self._session(onnxruntime.SessionOptions(), graph=False)
        (self._input,) = self._any_shape.get_inputs()
        self._graphs = ShapeCache(self._capture)

    def __call__(self, batch: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        # The batch is padded to a power of two, so that few sizes need a graph.
        spare = (1 << (len(batch) - 1).bit_length()) - len(batch)
        filled = np.concatenate([batch, batch[:spare]]) if spare else batch
        outputs = (self._graphs.get(filled.shape) or self._run)(filled)
        return tuple(output[: len(batch)] for output in outputs)

    def _run(self, batch: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return tuple(self._any_shape.run(None, {self._input.name: batch}))

    def _capture(self, shape: Shape) -> Net:
        options, blank = onnxruntime.SessionOptions(), np.zeros(shape, np.uint8)
        for axis, size in zip(self._input.shape, shape, strict=True):
            if isinstance(axis, str):
                options.add_free_dimension_override_by_name(axis, size)
        try:
            session = self._session(options, graph=True)
        except Exception as error:  # ONNX Runtime's errors share no base, and one node on the CPU raises one.
            logger.warning("no CUDA graph for %s: %s", shape, error)
            return self._run
        place = ("cpu", 0) if self._device is None else ("cuda", self._device)
        gpu_input, *gpu_outputs = (
            onnxruntime.OrtValue.ortvalue_from_numpy(each, *place) for each in (blank, *self._run(blank))
        )
        binding = session.io_binding()
        binding.bind_ortvalue_input(self._input.name, gpu_input)
        for output, value in zip(session.get_outputs(), gpu_outputs, strict=True):
            binding.bind_ortvalue_output(output.name, value)

        def replay(batch: NDArray[Any]) -> tuple[NDArray[Any], ...]:
            gpu_input.update_inplace(np.ascontiguousarray(batch))
            session.run_with_iobinding(binding)
            return tuple(value.numpy().copy() for value in gpu_outputs)

        return replay

    def _session(self, options: Any, graph: bool) -> Any:
        options.log_severity_level = 3
        if self._device is None:
            return onnxruntime.InferenceSession(self._model, options, ["CPUExecutionProvider"])
        onnxruntime.preload_dlls()
        # Trying every convolution kernel would stall live video at each new shape.
        cuda = {"device_id": self._device, "enable_cuda_graph": graph, "cudnn_conv_algo_search": "HEURISTIC"}
        session = onnxruntime.InferenceSession(self._model, options, [("CUDAExecutionProvider", cuda)])
        if "CUDAExecutionProvider" not in session.get_providers():
            raise ServiceError(f"ONNX Runtime cannot use GPU {self._device}")
        return session
