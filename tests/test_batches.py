from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from perception.config.run import Domain
from perception.data import augment
from perception.data.batches import Examples
from perception.data.sampling import BatchShard, batch_draws, draw
from perception.data.streams import Stream
from perception_datasets import IGNORE
from perception_datasets.camera import Camera
from perception_datasets.reader import Reader
from perception_datasets.sample import Sample

seeds = st.integers(0, 10_000)


class Still(Reader):
    """One frame, as its own neighbours too."""

    keys, offers = ["a"], frozenset({"camera", "neighbours", "labels", "depth"})
    pixels = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)

    def image(self, index):
        return self.pixels

    def neighbours(self, index):
        return self.pixels, self.pixels

    def files(self, index, fields=()):
        return []


@given(seeds, st.integers(1, 30), st.integers(0, 3))
def test_each_epoch_holds_every_frame_once(seed, length, epoch):
    assert sorted(draw(seed, "a", length, epoch * length + k)[0] for k in range(length)) == list(range(length))


def test_seeds_streams_and_epochs_are_shuffled_apart():
    cases = [(0, "a", 0), (1, "a", 0), (0, "b", 0), (0, "a", 20)]
    assert len({tuple(draw(seed, name, 20, first + k)[0] for k in range(20)) for seed, name, first in cases}) == 4


@given(seeds, st.integers(1, 3), st.integers(1, 3), st.integers(0, 5), st.integers(0, 50))
def test_ranks_and_parts_cut_one_batch_between_them(seed, parts, ranks, spare, step):
    batch, steps = parts * ranks + spare, range(step, step + 1)
    whole = list(batch_draws(seed, "a", 7, batch, range(step + 1), BatchShard()))[-1]
    cuts = [cut for r in range(ranks) for cut in batch_draws(seed, "a", 7, batch, steps, BatchShard(parts, r, ranks))]
    assert all(cuts) and sorted(entry for cut in cuts for entry in cut) == sorted(whole)


def test_a_triplet_shares_one_jitter_and_the_loss_sees_none():
    examples = Examples(Stream("a", Domain((96, 64)), False, True, Still()), frozenset({"neighbours"}))
    clean, jittered = torch.tensor(Still.pixels).permute(2, 0, 1) / 255, 0
    for seed in range(8):
        example = examples[0, (seed,)]
        assert all(torch.equal(frame, example["image"]) for frame in example["neighbours"])
        assert all(torch.equal(frame, clean) or torch.equal(frame, clean.flip(2)) for frame in example["clean"])
        jittered += not torch.equal(example["image"], example["clean"][0])
    assert 0 < jittered < 8


@pytest.mark.parametrize("turns", [-0.15, 0.07])
def test_the_fast_hue_shift_equals_torchvisions(turns):
    frames = torch.rand(3, 3, 8, 10)
    expected = augment.colour.adjust_hue(frames, turns)
    torch.testing.assert_close(augment._turn_hue(frames, turns), expected, atol=1e-4, rtol=0)


def test_a_targets_labels_and_depth_cannot_be_asked_for():
    target = Stream("a", Domain((96, 64)), False, False, Still())
    assert set(Examples(target, frozenset({"labels", "depth"}))[0, (0,)]) == {"image"}
    with pytest.raises(NotImplementedError):  # a source's are read, and this reader has none to give
        Examples(replace(target, is_source=True), frozenset({"labels"}))[0, (0,)]


@given(seeds)
def test_the_camera_follows_a_point_through_zoom_crop_and_flip(seed):
    image, labels = np.zeros((80, 128, 3), np.uint8), np.zeros((80, 128), np.uint8)
    image[38:43, 58:63], labels[38:43, 58:63] = 255, 1
    sample = Sample(image, Camera(100, 100, 60, 40, 128, 80), labels)
    domain = Domain((128, 80), crop=(112, 72), scale=(1.0, 1.3))
    moved = augment.zoom_and_crop(sample, domain, np.random.default_rng(seed)).flipped()
    for weights, tolerance in ((moved.image[..., 0], 0.1), (moved.labels, 0.6)):
        rows, columns = np.indices(weights.shape)
        centre = np.average(columns, weights=weights), np.average(rows, weights=weights)
        assert centre == pytest.approx((moved.camera.cx, moved.camera.cy), abs=tolerance)


@given(seeds)
def test_labels_at_a_quarter_of_the_size_follow_the_strong_view(seed):
    def ramps(height, width):
        steps = ((torch.arange(side) + 0.5) / side for side in (height, width))
        return torch.stack(torch.meshgrid(*steps, indexing="ij"))[[0, 1, 1]]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(augment, "_COLOURS", augment._COLOURS[:1])
        strong, warp, valid = augment.strong_view(ramps(64, 128), np.random.default_rng(seed))
    labels = augment.warp_view(ramps(16, 32)[None], warp[None])[0]
    whole = torch.nn.functional.avg_pool2d(valid[None].float(), 4)[0] == 1
    gap = (torch.nn.functional.avg_pool2d(strong, 4) - labels).abs().amax(0)
    assert 0.3 < whole.float().mean() < 0.96 and gap[whole].max() < 0.01
    assert (strong[:, ~valid] == augment.GREY).all()


def test_class_mix_pastes_whole_classes_of_the_donor_with_their_labels():
    donor_labels = torch.arange(32).repeat_interleave(2).expand(1, 8, 64).clone()
    donor_labels[:, 0] = IGNORE
    donor = (donor_labels / 255)[:, None].expand(1, 3, 8, 64)
    image, labels = augment.class_mix(-torch.ones(2, 3, 8, 64), torch.full((2, 8, 64), 40), donor, donor_labels)
    is_pasted = labels != 40
    assert torch.equal(image[:, 0], torch.where(is_pasted, labels / 255, -1))
    assert not is_pasted[:, 0].any() and (is_pasted[:, 1:] == is_pasted[:, 1:2, ::2].repeat_interleave(2, 2)).all()
    assert 0.25 < is_pasted.float().mean() < 0.65 and not torch.equal(*is_pasted)
