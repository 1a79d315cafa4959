"""Writes a PyTorch network as the ONNX file that Skysweep runs."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.jit._trace import TracerWarning

from skysweep.core.files import replacing

_SMALLEST_HALVED = 256


def export_onnx(
    model: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    free_axes: Mapping[str, Sequence[int]] | None = None,
) -> None:
    """Trace `model` on the named example `inputs`. `free_axes` lists each input's axes that may vary.

    Weights are stored in half precision, which halves the file; the network still computes in full.
    """
    traced = io.BytesIO()
    axes = {name: {axis: f"{name}_{axis}" for axis in free} for name, free in (free_axes or {}).items()}
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor needs a further package.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", TracerWarning)  # `transformers` checks shapes as it goes.
        warnings.filterwarnings("ignore", "Exporting aten::index")  # Only negative indices would go wrong.
        torch.onnx.export(
            model.cpu().eval(),
            tuple(inputs.values()),
            traced,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    network = onnx.load_from_string(traced.getvalue())
    _halve_weights(network.graph)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, private=False) as file:  # Half a model would stop the next start.
        file.write(network.SerializeToString())


def _halve_weights(graph: onnx.GraphProto) -> None:
    for weight in graph.initializer:
        values = onnx.numpy_helper.to_array(weight)
        fits = values.dtype == np.float32 and np.abs(values).max(initial=0) < np.finfo(np.float16).max
        if fits and values.size >= _SMALLEST_HALVED:
            name = weight.name
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
