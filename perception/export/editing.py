"""Reading an ONNX graph's structure, and writing a changed copy of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, helper, numpy_helper


class Editor:
    """Nodes are added in the order in which they run. `finished` gives the model with those in place of its own."""

    def __init__(self, model: ModelProto) -> None:
        self.model = model
        self.old_nodes = list(model.graph.node)
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.old_nodes:
            for name in node.input:
                self.readers[name].append(node)
        self._nodes: list[NodeProto] = []

    def layers(self) -> list[NodeProto]:
        """The convolutions and matrix products of the image's features with weights, which are their second input.

        Those that see only the camera are left out, since geometry needs float32.
        """
        features = self.downstream(["image"])
        products = (node for node in self.old_nodes if node.op_type in ("Conv", "MatMul"))
        return [node for node in products if node.input[0] in features and node.input[1] in self.constants]

    def downstream(self, tensors: Iterable[str]) -> set[str]:
        """`tensors`, and all that are computed from their values."""
        found = set(tensors)
        for node in self.old_nodes:
            if node.op_type != "Shape" and found.intersection(node.input):
                found.update(node.output)
        return found

    def upstream(self, tensors: Iterable[str]) -> set[str]:
        """`tensors`, and all from whose values they are computed."""
        found = set(tensors)
        for node in reversed(self.old_nodes):
            if node.op_type != "Shape" and found.intersection(node.output):
                found.update(node.input)
        return found

    def constant(self, values: NDArray | np.generic) -> str:
        name = f"constant {len(self.constants)}"
        self.constants[name] = np.asarray(values)
        return name

    def add(self, operator: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        """Returns the name of the new node's output."""
        output = output or f"added {len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def keep(self, node: NodeProto, inputs: Iterable[str] | None = None, outputs: Iterable[str] | None = None) -> None:
        """One of the old nodes, optionally between other tensors."""
        kept = helper.make_node(node.op_type, list(inputs or node.input), list(outputs or node.output))
        kept.attribute.extend(node.attribute)
        self._nodes.append(kept)

    def finished(self) -> ModelProto:
        """Without what no output needs, and with equal constants stored once.

        Everything inside is renamed after its operator, since PyTorch's names hold those of the user's targets.
        """
        old = self.model.graph
        needed, nodes = {entry.name for entry in old.output}, list[NodeProto]()
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.insert(0, node)

        names = {name: name for name in ("", *(entry.name for entry in (*old.input, *old.output)))}
        stored: dict[str, NDArray] = {}
        by_content: dict[tuple, str] = {}
        for name, values in self.constants.items():
            if name in needed:
                if name not in names:
                    content = values.dtype, values.shape, values.tobytes()
                    names[name] = by_content.setdefault(content, f"constant_{len(by_content)}")
                stored[names[name]] = values
        counts = Counter[str]()
        for node in nodes:
            node.name = f"{node.op_type}_{counts[node.op_type]}"
            counts[node.op_type] += 1
            node.input[:] = [names[name] for name in node.input]
            node.output[:] = [names.setdefault(name, f"{node.name}.{k}") for k, name in enumerate(node.output)]

        initializers = [numpy_helper.from_array(values, name) for name, values in stored.items()]
        graph = helper.make_graph(nodes, "perception", old.input, old.output, initializers)
        opsets = [opset for opset in self.model.opset_import if not opset.domain]
        return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="street-perception")
