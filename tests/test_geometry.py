from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from kornia import geometry as kornia

from perception.geometry.alignment import align
from perception.geometry.warping import Reprojection, pose_matrix
from perception_datasets.camera import Camera
from perception_datasets.classes import class_set
from perception_datasets.errors import InputError
from perception_datasets.spec import World
from perception_datasets.world import open_world

CITYSCAPES = Camera(2262.52, 2265.3, 1096.98, 513.137, 2048, 1024)
H, W = 12, 20
seeds = st.integers(0, 10_000)


def matrices(*cameras):
    return torch.tensor(np.stack([camera.matrix() for camera in cameras]))


def scene(seed, batch=1):
    torch.manual_seed(seed)
    cameras = [Camera(*(torch.rand(4) * 4 + torch.tensor([15, 15, 7, 4])).tolist(), W, H) for _ in range(batch)]
    motion = torch.randn(batch, 6) * torch.tensor([0.02] * 3 + [0.3] * 3)
    return torch.rand(batch, 3, H, W), 4 + 10 * torch.rand(batch, 1, H, W), motion, cameras


def warp(image, depth, motion, cameras):
    return Reprojection(pose_matrix(motion), matrices(*cameras), *image.shape[-2:]).warp(image, depth)[0]


def test_resizing_and_flipping_move_the_camera():
    half = CITYSCAPES.resized((1024, 512))
    assert (half.fx, half.cx) == pytest.approx((1131.26, 548.24))
    assert CITYSCAPES.flipped() == replace(CITYSCAPES, cx=pytest.approx(950.02))


@given(seeds)
def test_a_pixel_keeps_its_ray_and_the_camera_its_mount_through_a_crop_and_a_flip(seed):
    rng = np.random.default_rng(seed)
    distortion = tuple(rng.uniform(-1, 1, 5) * (0.1, 0.01, 0.01, 0.01, 0))
    camera = Camera(40, 42, 19, 14, 40, 30, distortion, mount_height=1.2, tilt=3)
    left, top = rng.integers(10, size=2).tolist()
    moved = camera.cropped(left, top, (30, 20)).flipped()
    expected = camera.rays()[top : top + 20, left : left + 30][:, ::-1] * (-1, 1, 1)
    np.testing.assert_allclose(moved.rays(), expected, atol=1e-5)
    assert (moved.resized((60, 40)).mount_height, moved.undistorted().tilt) == (1.2, 3)


def test_an_impossible_camera_is_refused_by_field():
    with pytest.raises(InputError, match=r"fx = 1\.08.*fy = -3"):
        Camera(1.08, -3, 958, 540, 1920, 1080).checked("a test")


def test_no_rotation_is_the_identity_and_can_be_learnt_from():
    motion = torch.zeros(1, 6, requires_grad=True)
    pose = pose_matrix(motion)
    pose[0, 1, 0].backward()
    assert torch.equal(pose[0], torch.eye(4))
    assert motion.grad[0].tolist() == pytest.approx([0, 0, 1, 0, 0, 0])


def test_half_a_metre_at_ten_metres_is_five_pixels():
    columns = torch.arange(float(W)).expand(1, 1, H, W)
    motion = torch.tensor([[0, 0, 0, 0.5, 0, 0]])
    warped = warp(columns, torch.full((1, 1, H, W), 10.0), motion, [Camera(100, 100, 9.5, 5.5, W, H)])
    torch.testing.assert_close(warped[..., :-5], columns[..., :-5] + 5, atol=1e-4, rtol=0)


@given(seeds)
def test_the_warp_equals_kornias_plain_chain(seed):
    image, depth, motion, cameras = scene(seed, batch=2)
    k = matrices(*cameras)
    points = kornia.transform_points(pose_matrix(motion)[:, None], kornia.depth_to_3d_v2(depth[:, 0], k))
    grid = kornia.normalize_pixel_coordinates(kornia.project_points(points, k[:, None, None]), H, W)
    plain = F.grid_sample(image, grid, padding_mode="border", align_corners=True)
    torch.testing.assert_close(warp(image, depth, motion, cameras), plain, atol=1e-4, rtol=0)


@given(seeds)
def test_each_image_of_a_batch_has_its_own_camera(seed):
    image, depth, motion, cameras = scene(seed, batch=4)
    singles = [warp(image[[b]], depth[[b]], motion[[b]], [cameras[b]]) for b in range(4)]
    torch.testing.assert_close(warp(image, depth, motion, cameras), torch.cat(singles), atol=1e-4, rtol=0)


@given(seeds)
def test_the_warp_of_a_mirrored_scene_is_the_mirrored_warp(seed):
    image, depth, motion, cameras = scene(seed)
    mirrored = warp(image.flip(3), depth.flip(3), motion * torch.tensor([1, -1, -1, -1, 1, 1]), [cameras[0].flipped()])
    torch.testing.assert_close(mirrored.flip(3), warp(image, depth, motion, cameras), atol=1e-4, rtol=0)


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """A frame of the virtual world twice over, its two neighbours, and the true depth, camera and poses."""
    world = open_world(World(frames=1, looks=["clear"]), (256, 80), True, class_set("7"), tmp_path_factory.mktemp("w"))
    frames = torch.tensor(np.stack([world.image(0), *world.neighbours(0)])).permute(0, 3, 1, 2) / 255
    depth = torch.tensor(world.depth(0)).clamp(max=1000).expand(2, 1, -1, -1)
    return frames[[0, 0]], frames[1:], depth, matrices(*[world.camera(0)] * 2), torch.tensor(world.poses(0))


def test_true_depth_and_pose_warp_one_frame_onto_the_next(drive):
    frame, others, depth, camera, poses = drive
    warped, _ = Reprojection(poses, camera, 80, 256).warp(others, depth)
    assert (warped - frame).abs().mean() < 0.6 * (others - frame).abs().mean()


@pytest.mark.parametrize("scale", [1, 2])
def test_alignment_finds_the_pose_from_rest_in_the_scale_of_the_depth(drive, scale):
    frame, others, depth, camera, poses = drive
    found = align(frame, others, scale * depth, camera, torch.eye(4).expand(2, 4, 4))
    assert (found[:, :3, 3] / scale - poses[:, :3, 3]).norm() < 0.1 * poses[:, :3, 3].norm()
    torch.testing.assert_close(found[:, :3, :3], poses[:, :3, :3], atol=3e-3, rtol=0)


@pytest.mark.parametrize("wild", [30.0, 1e9, torch.nan])
def test_alignment_recovers_from_a_wild_guess(drive, wild):
    frame, others, depth, camera, poses = drive
    found = align(frame, others, depth, camera, pose_matrix(torch.full((2, 6), wild)))
    assert (found[:, :3, 3] - poses[:, :3, 3]).norm() < 0.1 * poses[:, :3, 3].norm()


def test_alignment_leaves_blank_frames_at_rest(drive):
    frame, _, depth, camera, _ = drive
    rest = torch.eye(4).expand(2, 4, 4)
    torch.testing.assert_close(align(0 * frame, 0 * frame, depth, camera, rest), rest)


def test_a_masked_bonnet_does_not_hold_the_pose_at_rest(drive):
    frame, others, depth, camera, poses = drive
    visible = (torch.arange(80) < 55)[:, None].expand(2, 1, 80, 256)
    bonnet = F.interpolate(torch.rand(1, 3, 20, 64), (80, 256), mode="bilinear")
    images = [x.where(visible, bonnet) for x in (frame, others)]

    def error(*mask):
        found = align(*images, depth, camera, torch.eye(4).expand(2, 4, 4), *mask)
        return (found[:, :3, 3] - poses[:, :3, 3]).norm() / poses[:, :3, 3].norm()

    assert error(visible) < 0.2 and error() > 0.5
