"""From the PyTorch module to a float32 graph that takes any number of images."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import ModelProto, TensorProto, helper
from onnxscript import opset18, optimizer

from perception.export.deployed import MOUNT, Deployed
from perception.export.editing import Editor
from perception.export.sessions import session_options
from perception_datasets import InputError

OPSET = 18
BATCH = "batch"
aten = torch.ops.aten
op: Any = opset18  # its annotations refuse the Python numbers that it takes


def trace(deployed: Deployed, mount: dict[str, float]) -> ModelProto:
    """`mount` holds the defaults of the optional inputs. Those that it lacks are NaN, for unknown."""
    if sum(values.nbytes for values in deployed.state_dict().values()) >= 2**31:
        raise InputError("This network's weights exceed the 2 GB that one ONNX file holds.")
    return _with_shared_camera(_simplified(_exported(deployed)), mount)


def _exported(deployed: Deployed) -> ModelProto:
    width, height = deployed.size
    # Of two images, since PyTorch takes a dimension of 1 for a fixed one.
    examples = {"image": torch.zeros(2, height, width, 3, dtype=torch.uint8), "camera": torch.eye(3).repeat(2, 1, 1)}
    examples |= {name: torch.ones(2) for name in MOUNT}
    batch = torch.export.Dim(BATCH)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():  # they concern the exporter's own internals
            program = torch.onnx.export(
                deployed,
                tuple(examples[name] for name in deployed.inputs),
                input_names=deployed.inputs,
                output_names=deployed.outputs,
                dynamic_shapes=(tuple({0: batch} for _ in deployed.inputs),),
                opset_version=OPSET,
                custom_translation_table={aten.gelu.default: _gelu, aten.group_norm.default: _group_norm},
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(f"PyTorch cannot export this network: {str(error.__cause__ or error)[:400]}") from None
    assert program is not None
    optimizer.fold_constants(program.model)  # this knows which sides are fixed, and onnxruntime does not
    optimizer.remove_unused_nodes(program.model)
    return program.model_proto


def _gelu(x: Any, approximate: str = "none") -> Any:
    """In the order of operations that onnxruntime recognises, and fuses."""
    if approximate == "tanh":
        curve = op.Tanh(op.Mul(op.Add(x, op.Mul(op.Pow(x, 3.0), 0.044715)), (2 / np.pi) ** 0.5))
    else:
        curve = op.Erf(op.Div(x, 2**0.5))
    return op.Mul(op.Mul(x, op.Add(curve, 1.0)), 0.5)


def _group_norm(x: Any, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, *_: object) -> Any:
    """Without asking for the shape of `x`: onnxruntime runs a convolution in int8 only if one node reads its output."""
    ones, zeros = op.Constant(value_floats=[1.0] * groups), op.Constant(value_floats=[0.0] * groups)
    normalised = op.InstanceNormalization(op.Reshape(x, [0, groups, -1]), ones, zeros, epsilon=eps)
    y, by_channel = op.Reshape(normalised, [0, *x.shape[1:]]), [-1] + [1] * (len(x.shape) - 2)
    y = y if weight is None else op.Mul(y, op.Reshape(weight, by_channel))
    return y if bias is None else op.Add(y, op.Reshape(bias, by_channel))


def _simplified(model: ModelProto) -> ModelProto:
    """Constants and batch norms are folded. onnxruntime does in a second what takes the exporter twenty."""
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # standard operators only
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "simplified.onnx"))
        onnxruntime.InferenceSession(
            model.SerializeToString(),
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=["MatMulAddFusion"],  # its Gemm has no int8 kernel with a float output
        )
        return onnx.load(options.optimized_model_filepath)


def _with_shared_camera(model: ModelProto, mount: dict[str, float]) -> ModelProto:
    """One camera, height or tilt may stand for those of the whole batch, as a default must."""
    editor, expanded = Editor(model), {}
    count = editor.add("Shape", "image", end=1)
    for entry in model.graph.input[1:]:
        rest = [3, 3] if entry.name == "camera" else []
        entry.CopyFrom(helper.make_tensor_value_info(entry.name, TensorProto.FLOAT, [f"{entry.name}s", *rest]))
        shape = editor.add("Concat", count, editor.constant(np.array(rest)), axis=0) if rest else count
        expanded[entry.name] = editor.add("Expand", entry.name, shape)
        if entry.name in MOUNT:  # in ONNX, an initializer of an input's name is its default
            editor.constants[entry.name] = np.array([mount.get(entry.name, np.nan)], np.float32)
    for node in editor.old_nodes:
        editor.keep(node, [expanded.get(name, name) for name in node.input])
    return editor.finished()
