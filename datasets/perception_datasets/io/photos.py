"""Photos as people have them, decoded to upright sRGB."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, ImageSequence, TiffImagePlugin

from perception_datasets import Size
from perception_datasets.io.files import reading

MAX_PIXELS = 80_000_000
"""Of one photo or video frame."""
PHOTO_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm",
    ".tif", ".tiff", ".webp",
)  # fmt: skip
_HDR_CURVES = {16: "PQ", 18: "HLG"}
"""By their code in ITU-T H.273, which HEIF may state instead of an ICC profile."""
_WIDE_GAMUTS = {
    9: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),
    12: ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0983)),
}
"""From linear BT.2020 and Display P3, by the same codes, to linear sRGB."""

pillow_heif.register_heif_opener()


def check_pixel_limit(size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"it is {size[0]}x{size[1]}, and the limit is {MAX_PIXELS // 10**6} megapixels.")


@contextmanager
def open_photo(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The header of a single picture within the limit. What then fails in decoding is blamed on `path`."""
    formats = sorted({kind for suffix, kind in Image.registered_extensions().items() if suffix in PHOTO_SUFFIXES})
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # Pillow's limits lie above ours
    with reading(path):
        try:
            with Image.open(path, formats=formats) as image:
                check_pixel_limit(image.size)
                if _holds_several(image):
                    raise ValueError("it holds several frames or pages. Save each as a picture of its own.")
                yield image
        except Image.DecompressionBombError:
            raise ValueError(f"it is far beyond the limit of {MAX_PIXELS // 10**6} megapixels.") from None
        except (EOFError, RuntimeError) as error:  # how the HEIF and AVIF decoders report damage
            raise ValueError(" ".join(str(error).split())) from None


def _holds_several(image: ImageFile.ImageFile) -> bool:
    # Phones put previews and gain maps into JPEG and HEIF, and say which picture is the main one.
    if image.format in ("MPO", "HEIF") or not getattr(image, "is_animated", False):
        return False
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return True
    is_preview = [image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1 for _ in ImageSequence.Iterator(image)]
    image.seek(0)
    return not all(is_preview[1:])


def photo_size(path: Path) -> Size:
    """Of what `read_photo` gives."""
    with open_photo(path) as image:
        return _upright_size(image, image.getexif())


def header_size(image: Image.Image) -> Size:
    """Like `photo_size`, but no PNG is decoded in search of the rare EXIF that follows its pixels."""
    return _upright_size(image, Image.Image.getexif(image))


def _upright_size(image: Image.Image, exif: Image.Exif) -> Size:
    # Pillow turns a TIFF by itself.
    is_sideways = image.format != "TIFF" and exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.height, image.width) if is_sideways else image.size


def has_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Whether it has several channels of 16 bits, of which Pillow keeps 8. Ask before it is decoded."""
    return len(image.getbands()) > 1 and any(re.search(";16[BLN]|65535", str(tile.args)) for tile in image.tile)


def stored_values(image: Image.Image) -> tuple[NDArray, NDArray[np.bool_]]:
    """For masks, whose numbers no colour profile may change: upright RGB (H, W, 3), and where it is transparent."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":  # Pillow would clip these to 8 bits
        grey = np.asarray(image)
        return np.dstack([grey] * 3), grey == image.info.get("transparency", np.nan)
    values = np.asarray(image.convert("RGBA"))
    alpha = values[..., 3]
    return values[..., :3], alpha <= alpha.max() // 2  # a whole layer may be translucent


def read_photo(path: Path) -> NDArray[np.uint8]:
    """sRGB (H, W, 3), turned as its EXIF says. An alpha channel is dropped."""
    with open_photo(path) as image:
        is_deep = has_deep_colour(image)
        ImageOps.exif_transpose(image, in_place=True)
        if is_deep and np.asarray(image)[..., :3].max() <= 64:
            _check_range_is_used(np.atleast_3d(_all_bits(path))[..., :3])
        return _in_srgb(_eight_bits(image), image.info)


def _all_bits(path: Path) -> NDArray:
    if (values := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
        raise ValueError("its 16 bits cannot be decoded. Save it as PNG.")
    return values


def _eight_bits(image: Image.Image) -> Image.Image:
    """Grey, RGB or CMYK, which are what ICC profiles describe."""
    if image.mode[0] in "IF":  # Pillow would clip these
        values, white = np.asarray(image), 1 if image.mode == "F" else 65535
        if isinstance(image, TiffImagePlugin.TiffImageFile) and image.tag_v2[ExifTags.Base.BitsPerSample] == (12,):
            white = 4095
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"expected values from 0 to {white}, but they reach {values.min()} to {values.max()}.")
        if white == 65535:
            _check_range_is_used(values)
        return Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return (image.convert("RGBA") if image.mode == "P" else image).convert("L" if image.mode == "LA" else "RGB")


def _check_range_is_used(values: NDArray) -> None:
    """Industrial cameras store 10, 12 or 14 bits in 16, and nothing in the file says so."""
    peak = int(values.max())
    if (peak < 1 << 12 or peak == (1 << 14) - 1) and (values % 257).any():  # 8 bits are widened by 257
        raise ValueError(
            f"it has 16 bits, but its values reach only {peak}, so it is nearly black or holds 8 to 14 bits. "
            "Scale it so that white is 65535, or save it with 8 bits."
        )


def _in_srgb(image: Image.Image, info: dict) -> NDArray[np.uint8]:
    coding = info.get("nclx_profile") or {}
    if curve := _HDR_CURVES.get(coding.get("transfer_characteristics", 0)):
        raise ValueError(f"it is an HDR photo ({curve}), whose values are not sRGB. Export it as SDR.")
    profile = info.get("icc_profile")
    if profile and (transform := _to_srgb(profile, image.mode)):
        return np.asarray(transform.apply(image))
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    if not profile and (matrix := _WIDE_GAMUTS.get(coding.get("color_primaries", 0))):
        linear = cv2.transform((np.linspace(0, 1, 256, dtype=np.float32) ** 2.2)[pixels], np.array(matrix))
        return np.rint(255 * linear.clip(0, 1) ** (1 / 2.2)).astype(np.uint8)
    return pixels


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is one of the many of sRGB, or if viewers pass over it: damaged, or for other channels."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    levels = np.arange(0, 256, 51, dtype=np.uint8)
    probe = Image.fromarray(np.stack(np.meshgrid(levels, levels, levels), -1).reshape(1, -1, 3)).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if np.abs(change).mean() > 1 else None
