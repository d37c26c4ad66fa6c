"""Our inference of the networks beside ONNX Runtime's, which is the reason for having kernels of our own."""

import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

from fragdec.experiments.timing import race
from fragdec.frontend.grid import FRAMES_PER_S
from fragdec.masks.network import HIDDEN_BOUND, STRIDE, Network, Stack, bundled_network
from fragdec.masks.network_inputs import input_count
from fragdec.reports.tables import Table


def exported(stack: Stack) -> onnx.ModelProto:
    """The trunk as matrix products, which is the form that ONNX Runtime runs fastest in 8 bits."""
    nodes, constants, names = [], [], (f"value {k}" for k in count())

    def node(operator: str, *inputs: str | np.ndarray, **attributes: int) -> str:
        arrays = {
            k: numpy_helper.from_array(one, next(names)) for k, one in enumerate(inputs) if not isinstance(one, str)
        }
        constants.extend(arrays.values())
        named = [arrays[k].name if k in arrays else one for k, one in enumerate(inputs)]
        nodes.append(helper.make_node(operator, named, [output := next(names)], **attributes))
        return output

    def dense(source: str, weights: np.ndarray, bias: np.ndarray) -> str:
        return node("Add", node("MatMul", source, weights.reshape(-1, len(bias))), bias)

    bound, (first, *middle, last) = np.array(HIDDEN_BOUND, np.float32), stack.layers
    hidden = node("Clip", dense("inputs", *first), np.array(-bound), bound)
    for layer, dilation in zip(middle, stack.dilations, strict=True):
        delays = np.array([1, 0, -1]) * abs(dilation) + max(-dilation, 0)
        taps = [node("Pad", hidden, np.array([delay, 0, -delay, 0])) for delay in delays]
        hidden = node("Min", node("Add", hidden, node("Relu", dense(node("Concat", *taps, axis=1), *layer))), bound)
    ends = [[helper.make_tensor_value_info(name, 1, [None, None])] for name in ("inputs", dense(hidden, *last))]
    graph = helper.make_graph(nodes, "trunk", *ends, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)


def _session(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: session.run(None, {"inputs": inputs.reshape(-1, STRIDE * inputs.shape[1])})[0]


def against_onnx_runtime() -> Table:
    rows = [["network", "seconds", "engine", "times real time", "against ours", "mean difference"]]
    for name in ("learned", "general"):
        trunk = Network((whole := bundled_network(name)).trunk, whole.voices)
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(exported(trunk.trunk), plain := Path(folder, "float.onnx"))
            quantize_dynamic(plain, rounded := Path(folder, "rounded.onnx"), per_channel=True, reduce_range=True)
            engines = {
                "ours": lambda inputs, trunk=trunk: trunk.outputs(inputs)[0].swapaxes(0, 1),
                "ONNX Runtime, float32": _session(plain),
                "ONNX Runtime, 8 bits": _session(rounded),
            }
        for seconds in (3, 60):
            inputs = np.random.default_rng(0).normal(0, 1, (seconds * FRAMES_PER_S, input_count(whole.voices)))
            inputs = inputs.clip(-3, 3).astype(np.float32)
            outputs = {engine: run(inputs).ravel() for engine, run in engines.items()}
            speeds = race(engines, [inputs] * (60 // seconds), 60, 5)
            for engine, speed in speeds.items():
                difference = np.abs(outputs[engine] - outputs["ONNX Runtime, float32"]).mean()
                ratio = speed.median / speeds["ours"].median
                rows.append([name, str(seconds), engine, f"{speed.median:.0f}", f"{ratio:.2f}", f"{difference:.3f}"])
    return Table("The networks' trunks on one thread. A difference is from the outputs in float32", rows)
