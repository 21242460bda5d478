"""A device's graph as a file: ONNX or LiteRT, with its networks' weights as float32 or int8."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from vsray.errors import UserError
from vsray.ondevice.graph import OUTPUTS, DeviceGraph

INPUTS = ("readings", "clock")
_PRODUCTS = ("MatMul", "Gemm", "Conv", "LSTM", "GRU")
_FEWEST_WEIGHTS = 128  # under this, the nodes that unpack them would outweigh the saving


@dataclass(frozen=True)
class Exported:
    content: bytes
    numbers: int
    """All those that the file stores as float32 or int8."""
    int8: dict[str, int]
    """How many of them are int8, by the kind of layer that they belong to."""


@contextmanager
def _quietly() -> Iterator[None]:
    logging.disable(logging.WARNING)
    # The Transformer's fused kernel has no counterpart on a device.
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()), torch.no_grad():
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(True)
        logging.disable(logging.NOTSET)


def to_onnx(device: DeviceGraph, int8: bool) -> Exported:
    with _quietly():
        program = torch.onnx.export(
            device.eval(),
            device.example(),
            input_names=INPUTS,
            output_names=OUTPUTS,
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model_proto
    floats = [tensor for tensor in model.graph.initializer if tensor.data_type == tensor.FLOAT]
    numbers = sum(int(np.prod(tensor.dims)) for tensor in floats)
    packed = _pack(model.graph) if int8 else {}
    _strip(model)
    return Exported(model.SerializeToString(), numbers, packed)


def _pack(graph: onnx.GraphProto) -> dict[str, int]:
    """Store the weights of matrix products as int8, and unpack them in the graph.

    onnxruntime's own quantiser leaves a GRU in float, rounds the activations too, and adds so many
    nodes that a small network hardly shrinks.
    """
    products = [node for node in graph.node if node.op_type in _PRODUCTS]
    layers = {name: node.op_type for node in products for name in node.input[:3]}
    packed: dict[str, int] = {}
    for tensor in list(graph.initializer):
        name = tensor.name
        weights = numpy_helper.to_array(tensor)
        if name in layers and weights.ndim > 1 and weights.size >= _FEWEST_WEIGHTS:
            scale = np.array(max(np.abs(weights).max(), 1e-12) / 127, np.float32)
            rounded = (weights / scale).round().astype(np.int8)
            tensor.CopyFrom(numpy_helper.from_array(rounded, f"{name}/int8"))
            graph.initializer.append(numpy_helper.from_array(scale, f"{name}/scale"))
            unpack = helper.make_node("DequantizeLinear", [tensor.name, f"{name}/scale"], [name])
            graph.node.insert(0, unpack)
            packed[layers[name]] = packed.get(layers[name], 0) + weights.size
    return packed


def _strip(model: onnx.ModelProto) -> None:
    """Drop the exporter's notes, which hold local paths, and shorten its long names."""
    graph = model.graph
    short = {name: name for name in ("", *INPUTS, *OUTPUTS)}
    graph.ClearField("value_info")
    parts: list[Any] = [model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for tensor in graph.initializer:
        tensor.name = short.setdefault(tensor.name, f"{len(short):x}")
    for node in graph.node:
        node.ClearField("name")
        for names in (node.input, node.output):
            names[:] = [short.setdefault(name, f"{len(short):x}") for name in names]


def to_litert(device: DeviceGraph, int8: bool) -> Exported:
    try:
        import litert_torch
        from ai_edge_litert.interpreter import Interpreter
        from ai_edge_quantizer import Quantizer, recipe
    except ImportError:
        raise UserError(
            'A .tflite file needs its extra: see "LiteRT" in docs/calibration.md.'
        ) from None
    with _quietly(), TemporaryDirectory() as folder:
        file = Path(folder, "model.tflite")
        litert_torch.convert(device.eval(), device.example()).export(str(file))
        content = file.read_bytes()
        if int8:
            quantizer = Quantizer(str(file), recipe.weight_only_wi8_afp32())
            content = bytes(quantizer.quantize().quantized_model)
    tensors = Interpreter(model_content=content).get_tensor_details()
    packed = sum(int(tensor["shape"].prod()) for tensor in tensors if tensor["dtype"] == np.int8)
    constants = device.state_dict().values()
    numbers = sum(tensor.numel() for tensor in constants if tensor.is_floating_point())
    return Exported(content, numbers, {"dense and convolution": packed} if packed else {})


FORMATS = {".onnx": to_onnx, ".tflite": to_litert}
