"""What a step asks of a GPU, counted on fake CUDA tensors."""

import pytest
import torch

from perception.benchmark.counts import count_step
from perception.config.load import load_config
from perception.training.terms.base import Loss, Term


class Careless(Term):
    losses = ("careless",)
    requires = "a source"

    def takes(self, stream, network):
        return stream.is_source

    def forward(self, view):
        features = view.weak.bottleneck
        loss = view.mean(features * torch.arange(features.shape[-1]))
        return {"careless": Loss(loss * features.new_tensor(2.0), loss.item())}


def last_stage(config, **options):
    return count_step(config, list(config.stages)[-1], **options)


def test_a_joint_self_training_step_on_eight_gpus():
    counts = count_step(load_config("joint"), "self_training", ranks=8)
    assert 3000 < counts.operators <= 7000 and 1000 < counts.backward_operators <= 4000
    assert counts.all_reduces <= 6 and (counts.host_syncs, counts.mixed_devices, counts.gathers) == (1, 0, 1)


# coast-19 and monodevs-hrnet18 differ from two of these only in their numbers of channels.
@pytest.mark.parametrize(
    ("preset", "operators"),
    [("coast-7", 12000), ("monodepth2", 1000), ("monodevs-resnet18", 2000), ("monodevs-hrnet48", 7000), ("base", 6000)],
)
def test_a_full_size_preset_waits_once_a_step_and_mixes_no_devices(preset, operators):
    counts = last_stage(load_config(preset), backward=False)
    assert counts.operators <= operators and (counts.host_syncs, counts.mixed_devices) == (1, 0)


def test_what_a_careless_term_does_is_counted(tiny):
    changes = {"extra_terms": ["tests.test_counts:Careless"], "stages.self_training": None}
    changes["stages.warm_up.weights"] = {"sfm": 0, "confusion": 0, "adversary": 0}
    plain, careless = (
        last_stage(load_config(tiny, changes | {"stages.warm_up.weights.careless": weight})) for weight in (0, 1)
    )
    assert (careless.host_syncs - plain.host_syncs, careless.all_reduces - plain.all_reduces) == (2, 1)
    assert (plain.mixed_devices, careless.mixed_devices) == (0, 2)  # forwards and backwards
    assert careless.backward_operators > plain.backward_operators
