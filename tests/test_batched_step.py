"""Work that a step batches gives what it gives piece by piece."""

import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from kornia.filters import spatial_gradient
from scipy.spatial.transform import Rotation

from perception.geometry.alignment import _sobel
from perception.geometry.warping import pose_matrix, true_float32
from perception.losses import photometric
from perception.models.attention import _PlainAttention
from perception.training.terms import coast
from perception.training.trainer import Hook
from perception_datasets import InputError
from tests.test_docs import blocks
from tests.test_losses import CAMERA
from tests.test_terms import THIRD, Bench


@pytest.mark.parametrize("encoder", ["test_resnet", "test_vit"])
def test_shared_passes_change_neither_losses_nor_gradients(tiny, monkeypatch, encoder):
    def step():
        settings = {"targets.mist": THIRD, "model.encoder.name": encoder}
        bench, passes = Bench(tiny, dict.fromkeys(coast.Coast.losses, 1), settings, batch_norm="frozen"), []
        for network in (bench.objective.network, bench.objective.terms["pseudo_labels"].teacher):
            network.encoder.register_forward_hook(lambda *_: passes.append(1))
        return bench.backward(), bench.gradients("network"), len(passes)

    scalars, gradients, passes = step()
    monkeypatch.setattr(coast, "mixes_images", lambda _: True)
    expected, expected_gradients, separate_passes = step()
    assert (passes, separate_passes) == (5, 9)
    assert scalars == pytest.approx(expected, rel=1e-3, abs=1e-6)
    assert (gradients - expected_gradients).norm() < 1e-3 * gradients.norm()


def test_the_sfm_loss_of_a_gpus_whole_batch_is_that_of_a_cpus_pieces(monkeypatch):
    frame, *neighbours = torch.rand(3, 3, 3, 16, 24)
    depths = [(3 + 5 * torch.rand(3, 1, 16 >> s, 24 >> s)).requires_grad_() for s in range(4)]
    motion, visible = (0.05 * torch.randn(6, 6)).requires_grad_(), torch.rand(3, 1, 16, 24) > 0.05

    def loss():
        poses = list(pose_matrix(motion).chunk(2))
        value = photometric.sfm_loss(depths, frame, neighbours, poses, CAMERA.expand(3, 3, 3), 0.01, visible)
        return value, torch.autograd.grad(value, [*depths, motion])

    pieces = loss()
    monkeypatch.setattr(photometric, "_pieces", lambda x, dim: [(slice(None), x)])
    torch.testing.assert_close(loss(), pieces)


@given(st.integers(0, 10_000), st.sampled_from([1e-4, 0.1, 3]))
def test_a_pose_turns_as_scipys_rotation_does(seed, radians):
    motion = radians * torch.randn(2, 6, generator=torch.Generator().manual_seed(seed))
    expected = torch.tensor(Rotation.from_rotvec(motion[:, :3].numpy()).as_matrix()).float()
    torch.testing.assert_close(pose_matrix(motion)[:, :3], torch.cat([expected, motion[:, 3:, None]], dim=2))


def test_slopes_are_kornias():
    grey = torch.rand(2, 1, 5, 7)
    torch.testing.assert_close(_sobel(grey), spatial_gradient(grey)[:, 0])


def test_geometry_turns_tf32_and_autocast_off_and_then_on_again(request):
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "tf32"
    with torch.autocast("cpu"), true_float32(torch.device("cpu")):
        assert (matmul.fp32_precision, torch.is_autocast_enabled("cpu")) == ("ieee", False)
    assert matmul.fp32_precision == "tf32"


def test_a_hooks_failure_after_a_step_stops_training_before_the_next(tiny):
    class Failing(Hook):
        def after_step(self, trainer, result):
            raise InputError("no room")

    for steps in (1, 5):
        trainer = Bench(tiny, {"source_labels": 1}, hooks=[Failing()]).trainer
        with pytest.raises(InputError, match="no room"):
            trainer.train(range(steps))
        assert trainer.step == 1


@pytest.mark.parametrize("tokens", [5, 600])
def test_plain_attention_on_a_cpu_equals_the_fused_kernel(tokens):
    inputs, mask = torch.randn(3, 2, 3, tokens, 8, requires_grad=True), torch.eye(tokens, dtype=torch.bool)
    with _PlainAttention():
        plain = F.scaled_dot_product_attention(*inputs, attn_mask=None, dropout_p=0.0)
        masked = F.scaled_dot_product_attention(*inputs, attn_mask=mask)
    fused = F.scaled_dot_product_attention(*inputs)
    assert type(plain.grad_fn) is not type(fused.grad_fn)
    torch.testing.assert_close((plain, masked), (fused, inputs[2]))
    torch.testing.assert_close(*(torch.autograd.grad(x.square().sum(), inputs) for x in (plain, fused)))


def test_the_manuals_term_with_a_partial_mean_counts_only_labelled_pixels(tiny, tmp_path, monkeypatch):
    (tmp_path / "labelled_entropy.py").write_text(blocks("docs/adding-a-term.md", "python")[2])
    monkeypatch.syspath_prepend(tmp_path)
    bench = Bench(tiny, {"labelled_entropy": 1}, {"extra_terms": ["labelled_entropy:LabelledEntropy"]})
    for weight in bench.objective.network.head("agnostic")[-1].parameters():
        weight.data.zero_()
    (batch,) = bench.batches.values()
    batch["labels"][:, :40] = 255
    assert bench.backward()["loss_labelled_entropy/world"] == pytest.approx(math.log(7))
