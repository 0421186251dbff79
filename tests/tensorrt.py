"""What TensorRT 10.15 documents of ONNX, from docs/operators.md of github.com/onnx/onnx-tensorrt."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper, shape_inference

OPERATORS = """
Abs Add And ArgMax AveragePool BatchNormalization Cast CastLike Ceil Clip Concat Constant ConstantOfShape Conv Cos
DepthToSpace DequantizeLinear Div Elu Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gemm
GlobalAveragePool Greater GreaterOrEqual GridSample HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN
LayerNormalization LeakyRelu Less LessOrEqual Log MatMul Max MaxPool Min Mul Neg Not Or Pad Pow QuantizeLinear Range
Reciprocal ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize Shape Sigmoid Sin Slice Softmax
Split Sqrt Squeeze Sub Tanh Tile Transpose Unsqueeze Where
""".split()  # noqa: SIM905
"""Those of its list that a network of this kind might use."""
RESIZE = {
    "mode": {b"nearest", b"linear"},
    "coordinate_transformation_mode": {b"half_pixel", b"pytorch_half_pixel", b"asymmetric", b"align_corners"},
    "keep_aspect_ratio_policy": {b"stretch"},
    "antialias": {0},
}


def undocumented(model):
    """Each use of an operator, a type or a setting that the list does not allow."""
    graph = shape_inference.infer_shapes(model, strict_mode=True).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    faults = [f"opset {x.domain} {x.version}" for x in model.opset_import if x.domain or not 9 <= x.version <= 24]
    inner = {entry.name: entry.type.tensor_type.elem_type for entry in graph.value_info}
    faults += [
        f"{name} is uint8 or double" for name, x in inner.items() if x in (TensorProto.UINT8, TensorProto.DOUBLE)
    ]
    for node in graph.node:
        settings = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        allowed = node.op_type in OPERATORS and not node.domain
        if node.op_type == "Resize":
            allowed = all(settings[name] in values for name, values in RESIZE.items() if name in settings)
        elif node.op_type.startswith("Reduce"):
            allowed &= all(name in constants for name in node.input[1:])
        elif node.op_type == "MaxPool":
            allowed = len(node.output) == 1 and set(settings.get("dilations", [1])) == {1}
        elif node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            step, zero = (constants[name] for name in node.input[1:])
            is_weight = node.input[0] in constants
            allowed = zero.dtype == np.int8 and not zero.any() and (step > 0).all() and (is_weight or step.ndim == 0)
            allowed &= not is_weight or constants[node.input[0]].min() >= -127
        faults += [] if allowed else [node.name]
    return faults
