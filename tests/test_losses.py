import math

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from kornia.filters import box_blur
from kornia.losses import inverse_depth_smoothness_loss

from perception.geometry.warping import Reprojection, pose_matrix, resize
from perception.losses.depth import depth_error, depth_weights, overshoot, slope_error
from perception.losses.photometric import TIE, sfm_loss, smoothness, without_scale_gradient
from perception.losses.segmentation import dice_error, disagreement, domain_loss, rectification, self_information
from perception.losses.ssim import PhotometricError

CAMERA = torch.tensor([[[20.0, 0, 11.5], [0, 20, 7.5], [0, 0, 1]]])


def logits(*probabilities):
    return torch.tensor(probabilities).log()[None, :, None, None].requires_grad_()


def plain_error(a, b):
    """SSIM + L1 as the paper writes it."""
    mean_a, mean_b, aa, bb, ab = (box_blur(x, 3) for x in (a, b, a * a, b * b, a * b))
    top = (2 * mean_a * mean_b + 1e-4) * (2 * (ab - mean_a * mean_b) + 9e-4)
    bottom = (mean_a**2 + mean_b**2 + 1e-4) * (aa - mean_a**2 + bb - mean_b**2 + 9e-4)
    return (0.85 * ((1 - top / bottom) / 2).clamp(0, 1) + 0.15 * (a - b).abs()).mean(1, keepdim=True)


def test_black_frames_have_no_error_under_autocast():
    black = torch.zeros(1, 3, 8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        error = PhotometricError(black)(black)
    assert error.dtype == torch.float32 and error.abs().max() < 1e-5


@given(st.integers(0, 10_000), st.sampled_from([0.01, 0.1, 1]))
def test_the_hand_written_gradient_equals_autograds_on_the_plain_formula(seed, contrast):
    torch.manual_seed(seed)
    frame, other = torch.rand(()) * (1 - contrast) + contrast * torch.rand(2, 2, 3, 5, 7, dtype=torch.float64)
    other, downstream = other.requires_grad_(), torch.randn(2, 1, 5, 7, dtype=torch.float64)
    fast, plain = PhotometricError(frame)(other), plain_error(other, frame)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(error, other, downstream) for error in (fast, plain)))


def test_sfm_loss_and_its_gradients_equal_the_plain_formula():
    frame, *neighbours = resize(torch.rand(6, 3, 6, 8), (16, 24)).chunk(3)
    depths = [(3 + 5 * torch.rand(2, 1, 16 >> s, 24 >> s)).requires_grad_() for s in range(4)]
    motion = (0.05 * torch.randn(4, 6)).requires_grad_()
    poses, camera = list(pose_matrix(motion).chunk(2)), CAMERA.expand(2, 3, 3)

    plain = 0
    for scale, depth in enumerate(depths):
        full = 1 / resize(1 / depth, (16, 24))
        warps = [Reprojection(p, camera, 16, 24).warp(x, full)[0] for p, x in zip(poses, neighbours, strict=True)]
        errors = [plain_error(x, frame) for x in warps] + [plain_error(x, frame) + TIE for x in neighbours]
        plain += (torch.cat(errors, 1).amin(1).mean() + 0.01 * smoothness(depth, frame) / 2**scale) / 4
    ours = sfm_loss(depths, frame, neighbours, poses, camera, 0.01)

    torch.testing.assert_close(ours, plain)
    expected = torch.autograd.grad(plain, [*depths, motion], retain_graph=True)
    for got, wanted in zip(torch.autograd.grad(ours, [*depths, motion]), expected, strict=True):
        assert (got - wanted).norm() < 1e-3 * wanted.norm()


def test_points_behind_the_camera_are_masked():
    frame, other = torch.rand(2, 1, 3, 16, 24)
    depth = torch.ones(1, 1, 16, 24, requires_grad=True)
    pose = pose_matrix(torch.tensor([[0, 0, 0, 0, 0, -2.0]]))
    loss = sfm_loss([depth], frame, [other], [pose], CAMERA, 0)
    loss.backward()
    assert not Reprojection(pose, CAMERA, 16, 24).warp(other, depth)[1].any()
    torch.testing.assert_close(loss, plain_error(other, frame).mean() + TIE)
    assert (depth.grad == 0).all()


def test_what_moves_with_the_camera_gives_no_gradient():
    frame = torch.rand(1, 3, 16, 24)
    depth = torch.full((1, 1, 16, 24), 5.0, requires_grad=True)
    sfm_loss([depth], frame, [frame], [pose_matrix(torch.tensor([[0, 0, 0, 0.3, 0, 0]]))], CAMERA, 0).backward()
    assert (depth.grad == 0).all()


def test_a_loss_can_be_kept_from_changing_the_scale():
    depth, scale = 1 + torch.rand(2, 1, 4, 4), torch.ones(2, 1, 1, 1, requires_grad=True)
    held = without_scale_gradient(scale * depth.requires_grad_())
    held.pow(2).sum().backward()
    assert torch.equal(held, depth) and scale.grad.abs().max() < 1e-4 and depth.grad.abs().max() > 0.1


def test_smoothness_ignores_scale_and_forgives_edges():
    step = F.pad(torch.ones(1, 1, 4, 2), (0, 2))
    flat, edged = torch.zeros(1, 3, 4, 4), step.expand(1, 3, 4, 4)
    # Inverse depths of 1/2 and 1 become 2/3 and 4/3, across one of three column pairs.
    assert smoothness(1 + step, flat).item() == pytest.approx(2 / 9)
    assert smoothness(7 * (1 + step), edged).item() == pytest.approx(2 / 9 / math.e)


def test_smoothness_equals_kornias_on_the_normalised_inverse_depth():
    depth, image = 1 + torch.rand(2, 1, 8, 12), torch.rand(2, 3, 8, 12)
    expected = inverse_depth_smoothness_loss(1 / depth / (1 / depth).mean((2, 3), keepdim=True), image)
    torch.testing.assert_close(smoothness(depth, image), expected)
    torch.testing.assert_close(smoothness(depth, image, torch.ones(2, 1, 8, 12, dtype=torch.bool)), expected)


def test_depth_beyond_the_cut_only_has_to_be_far():
    truth = torch.tensor([20, 0, 100, math.inf, math.inf])
    predicted = torch.tensor([10.0, 10, 90, 200, 40])
    assert depth_error(predicted, truth, 80, in_log=False)[[0, 2, 3, 4]].tolist() == [10, 0, 0, 40]
    assert depth_error(predicted, truth, 80, in_log=True)[0].item() == pytest.approx(math.log(2))
    assert depth_weights(truth, torch.full((5,), 0.5), 80, 0.25).tolist() == [0.5, 0, 0.25, 0.25, 0.25]


def test_disagreement_is_a_kl_that_pulls_only_the_second_view():
    reference, other = logits(0.5, 0.5), logits(0.25, 0.75)
    gap = disagreement(reference, other)
    gap.sum().backward()
    assert gap.item() == pytest.approx(0.5 * math.log(4 / 3))
    assert reference.grad is None and other.grad.flatten().tolist() == pytest.approx([-0.25, 0.25])


def test_rectification_is_per_pixel_and_a_mean_of_exponentials():
    gaps = [torch.tensor([0.0, 0], requires_grad=True), torch.tensor([0, math.log(4)])]
    trust = rectification(gaps, gamma=1)
    assert trust.tolist() == pytest.approx([1, 0.625]) and not trust.requires_grad


def test_self_information_sums_to_the_normalised_entropy():
    assert self_information(logits(0.25, 0.25, 0.25, 0.25)).sum().item() == pytest.approx(1)
    assert self_information(torch.tensor([200.0, 0])[None, :, None, None]).sum().item() == 0


def test_domain_loss_calls_targets_positive():
    odds = torch.tensor(math.log(3))
    assert [domain_loss(odds, True).item(), domain_loss(odds, False).item()] == pytest.approx(
        [math.log(4 / 3), math.log(4)]
    )


def test_what_a_mask_hides_changes_neither_the_sfm_loss_nor_its_gradient():
    images, depth = torch.rand(3, 1, 3, 16, 24), (4 + torch.rand(1, 1, 16, 24)).requires_grad_()
    poses = [pose_matrix(torch.tensor([[0, 0, 0, 0, shift, 0]])) for shift in (0.5, -0.5)]
    visible = (torch.arange(16) < 11)[:, None].expand(1, 1, 16, 24)

    def loss(frame, *neighbours):
        value = sfm_loss([without_scale_gradient(depth, visible)], frame, neighbours, poses, CAMERA, 0.1, visible)
        return value, torch.autograd.grad(value, depth)[0]

    value, gradient = loss(*images)
    torch.testing.assert_close(loss(*images.where(visible, torch.rand_like(images))), (value, gradient))
    assert gradient[visible].any() and not gradient[~visible].any()


def test_slope_error_ignores_scale_and_unknown_depth_but_not_blur():
    truth = torch.tensor([5.0] * 8 + [20.0] * 8).expand(1, 1, 16, 16)
    assert slope_error(2 * truth, truth, 80).item() == 0
    # Columns 2, 4 and 8 apart make 7, 3 and 1 pairs in a row, of which one has the step.
    flat = slope_error(torch.ones_like(truth), truth, 80).item()
    assert flat == pytest.approx(math.log(4) * (1 / 7 + 1 / 3 + 1) / 3)
    assert slope_error(torch.ones_like(truth), truth * (truth > 5), 80).item() == 0


def test_only_depth_that_is_put_too_far_overshoots():
    truth = torch.tensor([10, 10, 2, math.inf])
    predicted = torch.tensor([5, 10 * math.exp(0.5), 2 * math.exp(2), 200])
    assert overshoot(predicted, truth, 80).tolist() == pytest.approx([0, 0.25, 3, 0])


def test_dice_counts_a_pole_as_much_as_the_road_and_skips_what_is_ignored():
    labels = torch.zeros(2, 400, 400, dtype=torch.long)
    labels[0, :, :20], labels[0, :, 200:], labels[1] = 1, 255, 255
    all_road = torch.tensor([50.0, 0, 0])[None, :, None, None].expand(2, 3, 100, 100)
    road = 1 - 2 * 180 / (180 + 200)
    assert dice_error(all_road, labels).tolist() == pytest.approx([(road + 1) / 2, 0], abs=0.003)
    right = 50 * F.one_hot(labels.clamp(max=2), 3).movedim(-1, 1).float()
    assert dice_error(right, labels).tolist() == pytest.approx([0, 0], abs=1e-5)
