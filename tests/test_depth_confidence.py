import math

import pytest
import torch

from perception.inference.depth_confidence import depth_confidence
from perception_datasets import Camera

CAMERA = Camera(100, 100, 20, 23.5, 96, 64)
IMAGE = torch.linspace(0, 1, 96).expand(1, 3, 64, 96)


def rays(image, camera, head=None, mount=None):
    """Stands in for a network that a mirror cannot fool, if it is given the mirrored camera."""
    across = (torch.arange(96) - camera[:, 0, 2:]).abs()
    return {"depth": 5 + image[:, :1] + across[:, None, None] / 10}


def confidence(network, mount=None):
    camera = torch.tensor(CAMERA.matrix())[None]
    mount = None if mount is None else torch.tensor([mount])
    return depth_confidence(network, IMAGE, camera, mount, network(IMAGE, camera)["depth"])[0, 0]


def test_views_that_agree_leave_only_the_doubt_about_the_horizon():
    found = confidence(rays)
    assert found[:24] == pytest.approx(1 - math.exp(-0.1 / 0.13), abs=1e-4)
    assert found[63] == pytest.approx(1 - math.exp(-0.1 / 0.13 * 4.95), abs=1e-4)  # the ray descends by 0.395
    assert (found.diff(dim=0)[24:] > 0).all()


def test_a_tilt_moves_the_horizon_and_an_unknown_one_is_level():
    level, down = confidence(rays, [1.5, math.nan]), confidence(rays, [math.nan, math.degrees(math.atan(0.1))])
    assert torch.equal(level, confidence(rays))
    assert down[:-10] == pytest.approx(level[10:], abs=2e-3)


def test_confidence_falls_only_near_where_the_views_disagree():
    def biased(image, camera, head=None, mount=None):
        depth = rays(image, camera)["depth"]
        depth[..., :8] *= 2  # on the left of whatever it is shown
        return {"depth": depth}

    found, sure = confidence(biased), confidence(rays)
    assert found[:, 24:72] == pytest.approx(sure[:, 24:72], abs=1e-4)
    error = 0.13 + 1.3 * math.log(2) * 8 / 17
    assert found[0, [0, -1]] == pytest.approx(1 - math.exp(-0.1 / error), abs=1e-4)


def test_the_sky_gets_none_however_well_the_views_agree():
    assert not confidence(lambda *_, **__: {"depth": torch.full((1, 1, 32, 48), 240.0)}).any()
