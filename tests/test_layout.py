"""Imports point one way: a part imports only the parts listed before it."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "perception_datasets",
    *(
        f"perception.{part}"
        for part in (
            "errors",
            "signals",
            "version",
            "precision",
            "ranks",
            "config",
            "geometry",
            "pictures",
            "runs",
            "data",
        )
    ),
    *(f"perception.{part}" for part in ("models", "losses", "inference", "reconstruction", "maps", "evaluation")),
    *(f"perception.{part}" for part in ("training", "export", "sharing", "report", "comparison", "ablation")),
    *(f"perception.{part}" for part in ("benchmark", "cli")),
]


def imports():
    """By module, the modules of the project that it imports."""
    paths = {}
    for package in (ROOT / "perception", ROOT / "datasets/perception_datasets"):
        for path in package.rglob("*.py"):
            paths[".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")] = path
    found = {}
    for module, path in paths.items():
        nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
        pairs = [(f"{node.module}.{alias.name}", node.module) for node in nodes for alias in node.names]
        found[module] = {inner if inner in paths else outer for inner, outer in pairs} & paths.keys()
    del found["perception"]  # it only hands out the predictor
    return found


def layer(module):
    return next(number for number, name in enumerate(LAYERS) if f"{module}.".startswith(f"{name}."))


def test_no_part_imports_a_later_one():
    assert [(a, b) for a, imported in imports().items() for b in imported if layer(b) > layer(a)] == []


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(imports()).static_order())) > 100  # it raises on a cycle
