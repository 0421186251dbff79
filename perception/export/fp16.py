"""A float32 graph with its features in float16.

The inputs, the camera's geometry, the last layers and the outputs stay in float32, for which float16 is too coarse.
"""

from functools import cache

import numpy as np
from onnx import ModelProto, TensorProto, shape_inference

from perception.export.editing import Editor


def to_fp16(model: ModelProto) -> ModelProto:
    editor = Editor(model)
    layers = editor.layers()
    features = editor.downstream(x.output[0] for x in layers) & editor.upstream(x.input[0] for x in layers)
    floats, halved = _float_tensors(model), set[str]()

    @cache
    def as_half(name: str) -> str:
        if name in halved or name not in floats:
            return name
        if name in editor.constants:
            return editor.constant(editor.constants[name].astype(np.float16))
        return editor.add("Cast", name, to=TensorProto.FLOAT16)

    @cache
    def as_float(name: str) -> str:
        return editor.add("Cast", name, to=TensorProto.FLOAT) if name in halved else name

    for node in editor.old_nodes:
        if node.op_type in ("Shape", "Cast"):  # they take any type
            editor.keep(node)
        elif features.intersection(node.output):
            data = 1 if node.op_type == "Resize" else len(node.input)  # its scales are always float32
            editor.keep(node, [*map(as_half, node.input[:data]), *node.input[data:]])
            halved |= floats.intersection(node.output)
        else:
            editor.keep(node, [as_float(name) for name in node.input])
    return editor.finished()


def _float_tensors(model: ModelProto) -> set[str]:
    graph = shape_inference.infer_shapes(model).graph
    types = {entry.name: entry.type.tensor_type.elem_type for entry in (*graph.input, *graph.value_info)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    return {name for name, kind in types.items() if kind == TensorProto.FLOAT}
