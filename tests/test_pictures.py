"""The values of a photo, mask or depth map mean what their author meant, or the doubt is named."""

import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageCms, ImageFile

from perception_datasets import DatasetSpec, InputError
from perception_datasets.camera.exif import exif_camera
from perception_datasets.catalogue import open_dataset
from perception_datasets.classes import OwnClass, class_set
from perception_datasets.custom.preprocessing import Mask
from perception_datasets.custom.scored import ScoredFolder
from perception_datasets.io.listing import list_media
from perception_datasets.io.photos import open_photo, photo_size, read_photo
from tests.filming import view, write_image
from tests.trees import save

SIZE = (160, 96)
PHOTO = view(0, SIZE)
SCENE = np.arange(96)[:, None].repeat(160, axis=1) < 72
SEVEN = class_set("7")
BLACK, WHITE, CLEAR = (0, 0, 0, 255), (255, 255, 255, 255), (0, 0, 0, 0)


def two_parts(above, below, dtype=np.uint8):
    """The lowest quarter differs from the rest."""
    return Image.fromarray(np.array([below, above], dtype)[SCENE.astype(int)])


def with_palette(picture, *colours, **info):
    picture.putpalette(np.uint8(colours).tobytes())
    picture.info |= info
    return picture


def photo_with(below):
    return Image.fromarray(
        np.where(SCENE[..., None], np.dstack([PHOTO, np.full_like(PHOTO[..., 0], 255)]), np.uint8(below))
    )


def with_clear(picture, value):
    picture.info["transparency"] = value
    return picture


def test_ordinary_photos_are_decoded_bit_for_bit_with_or_without_an_srgb_profile(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for name in ("a.jpg", "a.png"):
        for profile in (None, srgb, b"damaged", icc_profile(SRGB_PRIMARIES)):
            path = write_image(tmp_path / name, PHOTO, icc_profile=profile)
            np.testing.assert_array_equal(read_photo(path), Image.open(path))


SRGB_PRIMARIES = ((0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141))
P3_PRIMARIES = ((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841))
P3_RED = (234, 51, 35)
"""The red of sRGB, in Display P3."""


def icc_profile(primaries):
    """Little CMS's sRGB with other primaries, given as XYZ under D50."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, primary in zip((b"rXYZ", b"gXYZ", b"bXYZ"), primaries, strict=True):
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(65536 * value) for value in primary))
    return bytes(profile)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.heic"])
def test_a_wide_gamut_is_converted(name, tmp_path):
    path = write_image(tmp_path / name, Image.new("RGB", SIZE, P3_RED), icc_profile=icc_profile(P3_PRIMARIES))
    assert read_photo(path)[9, 9].tolist() == pytest.approx([255, 0, 0], abs=8)


def test_heif_may_name_its_colours_instead(tmp_path):
    red, coding = Image.new("RGB", SIZE, P3_RED), {"color_primaries": 12, "matrix_coefficients": 6, "quality": -1}
    path = write_image(tmp_path / "a.heic", red, transfer_characteristics=13, **coding)
    assert read_photo(path)[9, 9].tolist() == pytest.approx([255, 0, 0], abs=8)
    with pytest.raises(InputError, match=r"b\.heic: it is an HDR photo \(PQ\)"):
        read_photo(write_image(tmp_path / "b.heic", red, transfer_characteristics=16, **coding))


def test_cmyk_is_not_inverted(tmp_path):
    path = write_image(tmp_path / "a.jpg", Image.new("CMYK", SIZE, (255, 0, 0, 0)))
    assert read_photo(path)[0, 0].tolist() == pytest.approx([0, 255, 255], abs=2)


def test_a_heic_photo_is_upright_and_gives_its_focal_length(tmp_path):
    exif, tag = Image.Exif(), ExifTags.Base
    exif[tag.Orientation] = 6
    exif[ExifTags.IFD.Exif] = {tag.FocalLengthIn35mmFilm: 26, tag.ExifImageWidth: 144, tag.ExifImageHeight: 96}
    upright = view(0, (96, 144))
    write_image(tmp_path / "a.HEIC", np.rot90(upright), exif=exif.tobytes(), quality=95)
    (path,) = list_media(tmp_path)
    assert photo_size(path) == (96, 144) and np.abs(read_photo(path) / 1 - upright).mean() < 10
    with open_photo(path) as photo:
        assert exif_camera(photo, (96, 144)).fx == pytest.approx(26 / 36 * 144)


def test_a_heic_photo_of_10_bits(tmp_path):
    pixels = np.full((96, 160, 3), (200 * 257, 100 * 257, 50 * 257), np.uint16)
    pillow_heif.from_bytes("RGB;16", SIZE, pixels.tobytes()).save(tmp_path / "a.heic", quality=-1)
    assert pillow_heif.open_heif(tmp_path / "a.heic").info["bit_depth"] == 10
    assert read_photo(tmp_path / "a.heic")[9, 9].tolist() == pytest.approx([200, 100, 50], abs=2)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pnm"])
@pytest.mark.parametrize("shape", [(1, 2), (1, 2, 3)])
def test_fewer_bits_in_a_file_of_16_are_refused_and_a_dark_photo_is_not(name, shape, tmp_path):
    for peak in (255, 1023, 4095, 16383):
        save(tmp_path / name, np.full(shape, peak, np.uint16))
        with pytest.raises(InputError, match=f"reach only {peak}"):
            read_photo(tmp_path / name)
    for value, expected in ((0, 0), (10 * 257, 10), (5140 + 3, 20)):
        save(tmp_path / name, np.full(shape, value, np.uint16))
        assert (read_photo(tmp_path / name) == expected).all()


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "a.tif"])
def test_an_animation_or_several_pages_are_refused(name, tmp_path):
    path = write_image(tmp_path / name, PHOTO, save_all=True, append_images=[Image.fromarray(255 - PHOTO)])
    with pytest.raises(InputError, match="several frames or pages"):
        read_photo(path)


def test_a_phones_jpeg_with_a_second_picture_gives_the_first(tmp_path):
    first, second = Image.new("RGB", SIZE, "white"), Image.new("RGB", (40, 24))
    path = write_image(tmp_path / "a.jpg", first, format="MPO", save_all=True, append_images=[second])
    np.testing.assert_array_equal(read_photo(path), first)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "bmp", "gif", "heic", "jp2", "ppm"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_photo_that_is_cut_short_is_named(suffix, tmp_path):
    path = write_image(tmp_path / f"a.{suffix}", PHOTO)
    whole = path.read_bytes()
    for share in (0.9, 0.5, 0.02):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(InputError, match=rf"^Cannot read .*a\.{suffix}: .*\Z"):
            read_photo(path)


def test_a_photo_too_large_for_memory_is_named(tmp_path, monkeypatch):
    def exhausted(_):
        raise MemoryError

    path = write_image(tmp_path / "a.jpg", PHOTO)
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", exhausted)
    with pytest.raises(InputError, match=r"a\.jpg: it is too large for the memory"):
        read_photo(path)


BONNETS = {
    "erased from white": two_parts(WHITE, (255, 255, 255, 0)),
    "erased from a photo": photo_with(CLEAR),
    "black on an empty layer": two_parts(CLEAR, BLACK),
    "translucent black on an empty layer": two_parts((255, 255, 255, 0), (0, 0, 0, 100)),
    "opaque": two_parts(WHITE, BLACK),
    "grey and alpha": two_parts((255, 255), (255, 0)),
    "0 and 1": two_parts(1, 0),
    "1 bit": Image.fromarray(SCENE),
    "16 bits": two_parts(65535, 0, np.uint16),
    "255 in 16 bits": two_parts(255, 0, np.uint16),
    "palette": with_palette(two_parts(0, 1), WHITE[:3], BLACK[:3]),
    "clear palette entry": with_palette(two_parts(0, 1), WHITE[:3], WHITE[:3], transparency=1),
    "clear grey": with_clear(two_parts(255, 254), 254),
    "clear grey of 16 bits": with_clear(two_parts(65535, 60000, np.uint16), 60000),
    "soft brush": Image.fromarray(cv2.blur(np.uint8(255) * SCENE, (5, 5))),
}


@pytest.mark.parametrize("kind", BONNETS)
def test_a_bonnet_is_hidden_however_it_was_painted(kind, tmp_path):
    path = write_image(tmp_path / "bonnet.png", BONNETS[kind])
    np.testing.assert_array_equal(Mask(str(path)).visible(SIZE), SCENE)


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (two_parts(255, 255), "hides nothing"),
        (two_parts(255, 200), "hides nothing"),
        (two_parts(255, 128), "greys or colours"),
        (two_parts(WHITE, (255, 0, 0, 255)), "greys or colours"),
        (photo_with(BLACK), "greys or colours"),
        (two_parts(0, 1), "0 and 1 would hide most"),
        (two_parts(CLEAR, WHITE), "transparency would hide most"),
        (two_parts(BLACK, CLEAR), "transparency would hide most"),
        (two_parts(CLEAR, (255, 0, 0, 255)), "transparency would hide most"),
        (Image.fromarray(np.vstack([np.full((9, 160, 4), BLACK, np.uint8), np.array(photo_with(CLEAR))[9:]])), "both"),
    ],
)
def test_a_doubtful_bonnet_is_refused(picture, message, tmp_path):
    with pytest.raises(InputError, match=rf"bonnet\.png: .*{message}"):
        Mask(str(write_image(tmp_path / "bonnet.png", picture))).visible(SIZE)


def labelled(root, classes=SEVEN, **settings):
    spec = DatasetSpec("labelled", root=str(root), **settings)
    return open_dataset(spec, data_root=root, cache_dir=root, classes=classes, size=SIZE)


def write_pairs(root, *masks, kind="masks"):
    for number, mask in enumerate(masks):
        write_image(root / f"images/{number}.jpg", PHOTO), write_image(root / f"{kind}/{number}.png", mask)
    return root


GREYS = (0, 0, 0), (4, 4, 4)
RED, GREEN = (128, 0, 0), (0, 128, 0)


@pytest.mark.parametrize(
    ("mask", "table", "expected"),
    [
        (two_parts(0, 255), {"0": "sky", "255": "flat"}, (4, 0)),
        (two_parts(0, 255), {"0": "sky"}, (4, 255)),
        (Image.fromarray(SCENE), {"0": "flat", "1": "sky"}, (4, 0)),
        (Image.fromarray(SCENE), {"0": "flat", "255": "sky"}, (4, 0)),
        (with_palette(two_parts(1, 0), BLACK[:3], WHITE[:3]), {"0": "flat", "1": "sky"}, (4, 0)),
        (with_palette(two_parts(1, 0), BLACK[:3], WHITE[:3]), {"0": "flat", "255": "sky"}, (4, 0)),
        (with_palette(two_parts(1, 0), *GREYS), {"0": "flat", "4": "sky"}, (4, 0)),
        (with_palette(two_parts(1, 0), RED, GREEN), None, (1, 0)),
        (with_palette(two_parts(1, 0), *SEVEN.colours), None, (1, 0)),
        (with_palette(two_parts(1, 0), RED, GREEN, transparency=0), {"0": "flat", "1": "sky"}, (4, 0)),
        (two_parts((4, 255), (0, 0)), {"transparent": "ignore"}, (4, 255)),
        (two_parts((*RED, 100), CLEAR), {"#800000": "sky"}, (4, 255)),
        (two_parts((*RED, 255), (*RED, 0)), {"#800000": "sky", "transparent": "flat"}, (4, 0)),
    ],
)
def test_a_label_mask_gives_the_classes_that_were_meant(mask, table, expected, tmp_path):
    labels = labelled(write_pairs(tmp_path, mask), table=table).labels(0)
    np.testing.assert_array_equal(labels, two_parts(*expected))


@pytest.mark.parametrize(
    ("masks", "table", "message"),
    [
        ([two_parts(0, 255)], None, "only 0 and 255.*Give a table"),
        ([two_parts(0, 0), two_parts(BLACK, WHITE)], None, "only 0 and 255.*Give a table"),
        ([Image.fromarray(SCENE)], None, "black and white. Give a `table`"),
        ([with_palette(two_parts(1, 0), BLACK[:3], WHITE[:3])], None, "black and white. Give a `table`"),
        ([two_parts((4, 255), (0, 0))], None, "hidden value means flat.*`transparent: ignore`"),
        ([two_parts((*RED, 255), (*RED, 0))], {"#800000": "sky"}, "hidden value means sky"),
        ([with_palette(two_parts(1, 0), *GREYS)], None, "index 1 is the grey 4"),
        ([with_palette(two_parts(1, 0), SEVEN.colours[6], SEVEN.colours[4])], None, "colour of another class"),
        (
            [with_palette(two_parts(1, 0), RED, GREEN), with_palette(two_parts(1, 0), GREEN, RED)],
            None,
            r"0\.png gives another index",
        ),
        ([cv2.blur(np.array(two_parts(0, 6)), (3, 3))], None, "anti-aliased"),
        ([cv2.blur(np.array(two_parts(RED, GREEN)), (5, 5))], {"#800000": "sky", "#008000": "flat"}, "anti-aliased"),
    ],
)
def test_a_doubtful_label_mask_is_refused(masks, table, message, tmp_path):
    with pytest.raises(InputError, match=message):
        labelled(write_pairs(tmp_path, *masks), table=table).labels(len(masks) - 1)


def test_masks_that_need_no_table(tmp_path):
    among_others = labelled(write_pairs(tmp_path / "a", two_parts(0, 255), two_parts(3, 0)))
    np.testing.assert_array_equal(among_others.labels(0), two_parts(0, 255))
    two = class_set([OwnClass("road"), OwnClass("sky")])
    np.testing.assert_array_equal(labelled(write_pairs(tmp_path / "b", SCENE), two).labels(0), two_parts(1, 0))
    quantised = with_palette(two_parts(1, 0), SEVEN.colours[6], SEVEN.colours[4])
    np.testing.assert_array_equal(
        ScoredFolder(write_pairs(tmp_path / "c", quantised), SEVEN).labels(0), two_parts(4, 6)
    )


@pytest.mark.parametrize(("image", "mask"), [("_image", "_label"), ("", "_train_id"), ("-rgb", ""), ("", ".mask")])
def test_suffixes_are_suggested_and_then_pair_the_files(image, mask, tmp_path):
    for number in (1, 2, 10):
        write_image(tmp_path / f"images/a_b/x_{number}{image}.jpg", PHOTO)
        write_image(tmp_path / f"masks/a_b/x_{number}{mask}.png", two_parts(number % 7, 0))
    settings = {name: end for name, end in (("image_suffix", image), ("mask_suffix", mask)) if end}
    with pytest.raises(InputError, match="with " + " and ".join(f'`{x}: "{end}"`' for x, end in settings.items())):
        labelled(tmp_path)
    for given in (settings, settings | {"mask_suffix": f"{mask}.png"}):
        reader = labelled(tmp_path, **given)
        assert [reader.labels(index)[0, 0] for index in range(3)] == [1, 2, 3]


def test_all_bad_pairs_are_named_at_once(tmp_path):
    root = write_pairs(tmp_path, two_parts(1, 0), two_parts(1, 0).resize((96, 160)), *[two_parts(1, 0)] * 3)
    (root / "masks/2.png").rename(root / "masks/9.png")
    (root / "masks/3.png").write_bytes(b"")
    two_parts(1, 0).save(root / "masks/4.png", "JPEG")
    rest = r"\n.*1\.png is 96x160\.\n.*3\.png.*\n.*4\.png: lossy JPEG"
    with pytest.raises(InputError, match=rf"^4 pair.* used\.\n.*2\.jpg has no mask.*{rest}"):
        labelled(root)
    with pytest.raises(InputError, match=rf"^4 pair.*\n.*9\.png has no image.*{rest}"):
        ScoredFolder(root, SEVEN)
    for number in range(100, 130):
        (root / f"images/{number}.jpg").touch()
    with pytest.raises(InputError, match=r"^34 pair.*(\n.*){20}\n.* and 14 more\.$"):
        labelled(root)


METRES = np.geomspace(4, 60, 96)[:, None].repeat(160, axis=1)


@pytest.mark.parametrize(
    ("values", "message"), [(METRES, "whole metres"), (METRES * 1000, "millimetres"), (METRES // 1 * 257, "8 bits")]
)
def test_depth_in_another_unit_is_refused(values, message, tmp_path):
    with_sky = np.where(SCENE, 65535, METRES * 256)
    reader = ScoredFolder(
        write_pairs(tmp_path, with_sky.astype(np.uint16), values.astype(np.uint16), kind="depth"), None
    )
    assert reader.depth(0)[-1, 0] == pytest.approx(60, abs=0.01)
    with pytest.raises(InputError, match=rf"1\.png: as metres x 256.*{message}"):
        reader.depth(1)
