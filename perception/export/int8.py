"""A float32 graph with its layers in int8, in the one form that both onnxruntime and TensorRT document.

That form is a pair of QuantizeLinear and DequantizeLinear, symmetric about 0, with one step for a whole activation and
one for each output channel of the weights. One step suits few channels of a real network. So each channel is first
scaled towards the others, and the weights undo that, as in SmoothQuant (Xiao et al., 2023).
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto

from perception.export.calibration import Statistics, observe
from perception.export.editing import Editor
from perception.export.sessions import Arrays

LEVELS = 127
MIGRATION = 0.7
"""SmoothQuant's alpha: how much of the channels' unevenness moves from the activations to the weights."""
CLIPPINGS = np.geomspace(1, 0.15, 10)
"""The shares of a convolution's largest activation at which saturating is tried."""


class Int8Layer(NamedTuple):
    """Computes `(x - centres) / divisors` in int8 times `weights`, plus `bias`, and then times `output_factors`."""

    centres: NDArray
    divisors: NDArray
    input_step: float
    weights: NDArray[np.int8]
    weight_steps: NDArray
    bias: NDArray
    output_factors: NDArray | None = None
    output_step: float = 0
    """A convolution's output is in int8 too, or onnxruntime would not run it as such."""


def to_int8(model: ModelProto, frames: Sequence[Arrays]) -> ModelProto:
    editor = Editor(model)
    layers = _inner_layers(editor)
    axes = {node.input[0]: 1 if node.op_type == "Conv" else -1 for node in layers}
    axes |= {node.output[0]: 1 for node in layers if node.op_type == "Conv"}
    observed = observe(model, axes, frames)

    # A network that runs twice uses each of its weights twice, and one int8 copy serves both.
    uses = defaultdict(list)
    for node in layers:
        if observed[node.input[0]].sample.shape[1] > len(frames):  # one value an image is too few to tell a range
            uses[tuple(node.input[1:])].append(node)
    quantised: dict[str, Int8Layer] = {}
    for nodes in uses.values():
        inputs = Statistics.pooled(observed[node.input[0]] for node in nodes)
        if nodes[0].op_type == "Conv":
            outputs = Statistics.pooled(observed[node.output[0]] for node in nodes)
            layer = _convolution(editor, nodes[0], inputs, outputs)
        else:
            layer = _product(editor.constants[nodes[0].input[1]], inputs)
        quantised |= {node.name: layer for node in nodes}

    for node in editor.old_nodes:
        if node.name in quantised:
            _add(editor, node, quantised[node.name])
        else:
            editor.keep(node)
    return editor.finished()


def _inner_layers(editor: Editor) -> list[NodeProto]:
    """The first layers, on the pixels, and the last ones cost little, and their rounding would matter most."""
    layers = editor.layers()
    inner = editor.downstream(x.output[0] for x in layers) & editor.upstream(x.input[0] for x in layers)
    plain = (x for x in layers if x.op_type == "Conv" or editor.constants[x.input[1]].ndim == 2)
    return [node for node in plain if node.input[0] in inner and node.output[0] in inner]


def _product(weights: NDArray, inputs: Statistics) -> Int8Layer:
    """Of tokens with `weights` (C, O). Nothing is clipped, since a transformer relies on its few huge activations."""
    centres = (inputs.low + inputs.high) / 2
    layer = _rounded(weights.T[None, :, :, None], inputs, centres, clips=False)
    return layer._replace(weights=layer.weights[0, :, :, 0].T)


def _convolution(editor: Editor, node: NodeProto, inputs: Statistics, outputs: Statistics) -> Int8Layer:
    """Its inputs are not centred, since its padding has to stay 0."""
    weights, *bias = (editor.constants[name] for name in node.input[1:] if name)
    groups = len(inputs.mean) // weights.shape[1]
    grouped = weights.reshape(groups, len(weights) // groups, weights.shape[1], -1)
    layer = _rounded(grouped, inputs, np.zeros_like(inputs.mean), clips=True)

    peaks, sample = outputs.peak, outputs.sample
    if [reader.op_type for reader in editor.readers[node.output[0]]] == ["Relu"]:  # negative values may saturate
        peaks, sample = np.maximum(outputs.high, 2 * np.sqrt(outputs.variance)), sample.clip(min=0)
    factors = _floored(peaks)
    return layer._replace(
        divisors=layer.divisors[:, None, None],
        weights=layer.weights.reshape(weights.shape),
        weight_steps=layer.weight_steps / factors,
        bias=sum(bias, layer.bias) / factors,
        output_factors=factors[:, None, None],
        output_step=_best_step(sample / factors[:, None], 1, importance=factors**2),
    )


def _rounded(weights: NDArray, inputs: Statistics, centres: NDArray, clips: bool) -> Int8Layer:
    """`weights` are (groups, outputs, inputs, taps)."""

    def by_input(values: NDArray) -> NDArray:
        return values.reshape(len(weights), 1, -1, 1)

    peaks = _floored(np.maximum(inputs.high - centres, centres - inputs.low))
    norms = _floored(np.sqrt(np.square(weights).sum((1, 3))).ravel())
    divisors = peaks**MIGRATION / norms ** (1 - MIGRATION)
    peak = (peaks / divisors).max()
    step = _best_step(inputs.sample / divisors[:, None], peak, (norms * divisors) ** 2) if clips else peak / LEVELS

    scaled = weights * by_input(divisors)
    steps = _floored(abs(scaled).max((2, 3), keepdims=True), share=1e-4) / LEVELS
    integers = np.round(scaled / steps)
    # The bias puts the centres back, and takes out the mean effect of rounding the weights.
    rounded = integers * steps / by_input(divisors)
    bias = (weights * by_input(inputs.mean) - rounded * by_input(inputs.mean - centres)).sum((2, 3)).ravel()
    return Int8Layer(centres, divisors, step, integers.astype(np.int8), steps.ravel(), bias)


def _floored(sizes: NDArray, share: float = 0.01) -> NDArray:
    """A channel that was silent in calibration keeps some range."""
    return np.maximum(sizes, share * sizes.max()) if sizes.any() else np.ones_like(sizes)


def _best_step(sample: NDArray, peak: float, importance: NDArray) -> float:
    """That with the least squared error on `sample` (C, N), whose channels weigh `importance`."""
    sample = sample.astype(np.float32)

    def error(step: float) -> float:
        return np.square(np.round(sample / step).clip(-LEVELS - 1, LEVELS) * step - sample).sum(1) @ importance

    return min((peak / LEVELS * CLIPPINGS).tolist(), key=error)


def _add(editor: Editor, node: NodeProto, layer: Int8Layer) -> None:
    """Adds the nodes that stand for `node`."""

    def floats(values: NDArray | float) -> str:
        return editor.constant(np.asarray(values, np.float32))

    def through_int8(x: str, step: float) -> str:
        scale = floats(step), editor.constant(np.int8(0))
        return editor.add("DequantizeLinear", editor.add("QuantizeLinear", x, *scale), *scale)

    x = editor.add("Sub", node.input[0], floats(layer.centres)) if layer.centres.any() else node.input[0]
    x = through_int8(editor.add("Mul", x, floats(1 / layer.divisors)), layer.input_step)
    scales = floats(layer.weight_steps), editor.constant(np.zeros(len(layer.weight_steps), np.int8))
    weights = editor.add("DequantizeLinear", editor.constant(layer.weights), *scales, axis=int(node.op_type != "Conv"))
    if layer.output_factors is None:
        editor.add("Add", editor.add("MatMul", x, weights), floats(layer.bias), output=node.output[0])
    else:
        editor.keep(node, [x, weights, floats(layer.bias)], [y := f"{node.output[0]} scaled"])
        editor.add("Mul", through_int8(y, layer.output_step), floats(layer.output_factors), output=node.output[0])
