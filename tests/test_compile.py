"""`--compile`, on a CPU."""

from functools import partial

import pytest
import torch
from torch._dynamo.utils import counters
from torch._inductor import config as inductor

from perception.losses.compiling import compiled_losses
from perception.losses.segmentation import disagreement
from perception.training import compiling
from perception.training.hooks.inspection import Inspection
from tests.test_terms import Bench

ONE_SHAPE = {"sources.world.batch": 2, "targets.dusk.size": [64, 64], "targets.fog.batch": 2}
BASE = {
    "model.encoder": {"name": "test_vit", "options": {"depth": 3}, "trained_blocks": 1},
    "model.pyramid": {"kind": "transformer", "width": 32},
    "model.depth.kind": "attention",
}


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()
    counters.clear()
    yield
    torch.compiler.reset()


def convolutions_outside_graphs(step):
    def callers(event):
        return [event.name, *callers(event.cpu_parent)] if event else []

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        step()
    chains = [callers(event) for event in profile.events() if event.name == "aten::convolution"]
    assert chains
    return [chain for chain in chains if not any("Compiled Region" in name or name == "style" for name in chain)]


@pytest.mark.parametrize(
    ("model", "losses"),
    [({}, ["source_labels", "sfm", "confusion", "adversary", "pseudo_labels"]), (BASE, ["source_depth"])],
    ids=["convolutional", "the base's parts"],
)
def test_the_network_compiles_once_without_a_break_and_gives_the_eager_losses(tiny, monkeypatch, model, losses):
    monkeypatch.setitem(compiling.SETTINGS, "backend", lambda graph, _inputs, **_options: graph)
    eager, compiled = (
        Bench(tiny, dict.fromkeys(losses, 1), ONE_SHAPE | model | {"compile": x}, hooks=[Inspection(every=2)])
        for x in (False, True)
    )
    assert eager.objective.state_dict().keys() == compiled.objective.state_dict().keys()
    assert compiled.backward() == pytest.approx(eager.backward(), rel=1e-3)
    assert counters["stats"]["unique_graphs"] >= 4 and not counters["graph_break"] and not counters["unimplemented"]

    encoder = compiled.objective.network.encoder
    encoder.style = torch.profiler.record_function("style")(encoder.style)  # that short pass stays eager
    with torch.compiler.set_stance("fail_on_recompile"):
        compiled.step()  # it takes pictures, and changes the weights
        assert convolutions_outside_graphs(compiled.step) == []


def test_inductor_gives_the_value_and_gradient_of_a_loss():
    plain, restyled = torch.randn(2, 2, 7, 4, 6, requires_grad=True)

    def loss(compiler):
        with compiled_losses(compiler):
            gap = disagreement(plain, restyled)
        return gap, torch.autograd.grad(gap.sum(), restyled)

    compiled = loss(partial(torch.compile, **compiling.SETTINGS))
    assert "Compiled" in compiled[0].grad_fn.name()
    torch.testing.assert_close(compiled, loss(None))


def test_a_machine_with_no_compiler_is_warned_and_trains(tiny, capsys):
    with inductor.patch({"cpp.cxx": ("no-such-compiler",), "force_disable_caches": True}):
        bench = Bench(tiny, {"source_labels": 1}, {"compile": True})
        assert bench.backward()["gradient_norm/network"] > 0
    assert "--compile is ignored" in capsys.readouterr().err
