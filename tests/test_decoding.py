"""The quick ways to decode and to label give what the plain ones do."""

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from perception.inference.labelling import best_class, probability
from perception_datasets import DatasetSpec, InputError, class_set, resize_image, resize_map
from perception_datasets.catalogue import open_dataset
from perception_datasets.io.files import read_rgb, read_rgb_at
from perception_datasets.thumbnails import are_among, thumbnail
from tests import trees
from tests.launching import ROOT

NOISE = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)


def turned():
    exif = Image.Exif()
    exif[274] = 6
    return exif


@pytest.mark.parametrize("options", [{}, {"transparency": (1, 2, 3)}, {"icc_profile": b"junk"}, {"exif": turned()}])
def test_a_png_gives_its_stored_pixels_quietly(options, tmp_path, capfd):
    Image.fromarray(NOISE).save(tmp_path / "x.png", **options)
    assert np.array_equal(read_rgb(tmp_path / "x.png"), NOISE)
    assert not capfd.readouterr().err


def test_a_png_of_16_bits_gives_the_upper_8(tmp_path):
    cv2.imwrite(str(tmp_path / "x.png"), NOISE[..., ::-1].astype(np.uint16) * 256 + 200)
    assert np.array_equal(read_rgb(tmp_path / "x.png"), NOISE)


@pytest.mark.parametrize("name", ["x.png", "x.jpg"])
def test_half_a_file_is_refused(name, tmp_path):
    Image.fromarray(NOISE).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for read in (read_rgb, lambda path: read_rgb_at(path, (8, 8))):
        with pytest.raises(InputError, match=f"{name}: image file is truncated"):
            read(path)


def test_a_large_mapillary_photo_is_nearly_what_whole_decoding_gives(tmp_path):
    size, full = (160, 80), (1001, 749)  # sides that a quarter does not divide
    (tmp_path / "mapillary/training/images").mkdir(parents=True)
    Image.open(ROOT / "docs/street.jpg").resize(full).save(tmp_path / "mapillary/training/images/a.jpg", quality=90)
    trees.save_palette(tmp_path / "mapillary/training/labels/a.png", resize_map(NOISE[..., 0] % 66, full))
    reader = open_dataset(
        DatasetSpec("mapillary"), data_root=tmp_path, cache_dir=tmp_path, classes=class_set("19"), size=size
    )
    quick, whole = reader.sample(0, {"labels"}, size), reader.original(0, {"labels"}).resized(size)
    assert np.array_equal(quick.labels, whole.labels)
    assert 0 < np.abs(quick.image.astype(int) - whole.image).mean() < 1
    assert are_among(np.array(reader.thumbnails(0)), thumbnail(reader.image(0))[None]).all()
    assert np.array_equal(reader.sample(0, (), (640, 320)).image, resize_image(reader.image(0), (640, 320)))


def test_a_reduced_jpeg_keeps_its_edges_in_place(tmp_path):
    picture = np.zeros((401, 401, 3), np.uint8)
    picture[:, 360:] = 255
    Image.fromarray(picture).save(tmp_path / "x.jpg", quality=95)
    white_columns = read_rgb_at(tmp_path / "x.jpg", (32, 32))[16, :, 0].sum() / 255
    assert white_columns == pytest.approx(32 * 41 / 401, abs=0.1)  # 3.76, if the rounded-up size were stretched


@pytest.mark.parametrize("size", [(45, 31), (7, 6), (3, 2), (1, 1), (2, 500)])
def test_labels_and_confidence_are_those_of_the_enlarged_softmax(size):
    logits = 30 * torch.randn(1, 5, 6, 7)
    expected = F.interpolate(logits, size[::-1], mode="bilinear")[0].softmax(0).max(0)
    assert np.array_equal(best_class(logits, size), expected.indices)
    assert np.allclose(probability(logits, size), expected.values, atol=1e-4)
