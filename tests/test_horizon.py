import math

import pytest
import torch

from perception.config.model import DepthConfig
from perception.models.depth import DepthDecoder
from perception.models.horizon import misled

CAMERA = torch.tensor([[[500.0, 0, 32], [0, 500, 32], [0, 0, 1]]])


def test_only_the_principal_points_row_moves_and_by_the_given_degrees():
    moved = misled(CAMERA.repeat(4000, 1, 1), torch.full((4000,), torch.nan), 2) - CAMERA
    assert moved[:, 1, 2].std() == pytest.approx(500 * math.tan(math.radians(2)), rel=0.05)
    assert moved.count_nonzero() == moved[:, 1, 2].count_nonzero()


def test_half_of_the_time_it_moves_to_a_known_horizon():
    rows = misled(CAMERA.repeat(100, 1, 1), torch.full((100,), 45.0), 0)[:, 1, 2]
    assert set(rows.round().tolist()) == {32, 32 - 500}


def test_the_unet_is_misled_only_while_it_trains():
    strides = [4, 8, 16, 32]
    decoder = DepthDecoder(DepthConfig(horizon_noise=1), [8] * 4, strides)
    levels = [torch.rand(1, 8, 64 // stride, 64 // stride) for stride in strides]
    for is_training in (True, False):
        first, second = (decoder.train(is_training)(levels, CAMERA, (64, 64))[0] for _ in range(2))
        assert torch.equal(first, second) != is_training
