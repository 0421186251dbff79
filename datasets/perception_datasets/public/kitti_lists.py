"""Lists of KITTI frames: the published Eigen splits, and users' own in the same format."""

import re
from pathlib import Path

import pooch

from perception_datasets import InputError
from perception_datasets.io.files import read_text
from perception_datasets.public.layout import Request

BASE_URL = "https://raw.githubusercontent.com/nianticlabs/monodepth2/b676244e5a1ca55564eb5d16ab521a48f823af31/splits/"
PUBLISHED = {
    "eigen_zhou": ("eigen_zhou/train_files.txt", "00173a231642151c4693274e701ddd4cae7916520a757c7a94eae8e1173f7b0c"),
    "val": ("eigen_zhou/val_files.txt", "64a868b8d2c66c3979a2d74c22ea2e9146850d5b9f5786ed8e5f92201ba1ad04"),
    "eigen": ("eigen/test_files.txt", "e226d4ca16e0e6e9695435014347dcf973588531330536fd8a68d298ef091a6b"),
    "eigen_benchmark": (
        "eigen_benchmark/test_files.txt",
        "d56e5e509e6960a01fb93795f85028ac6e4a82ad40e64b6e968988e4db95b9be",
    ),
}
"""By split, its file and SHA-256. Monodepth2's licence keeps the lists themselves out of this project."""

_LINE = re.compile(r"([^/\s]+/[^/\s]+)\s+(\d+)\s+([lr])")


def locate(split: str, request: Request) -> Path:
    """The file that lists `split`, which is a published split's name or a path."""
    if split not in PUBLISHED:
        places = [request.root / Path(split).expanduser(), Path(split).expanduser().absolute()]
        for place in places:
            if place.is_file():
                return place
        raise InputError(
            f"KITTI has no split {split!r}: expected one of {list(PUBLISHED)}, "
            f"or a list of frames at {' or '.join(dict.fromkeys(map(str, places)))}."
        )
    name, digest = PUBLISHED[split]
    local = request.data_root / "splits" / name
    if local.is_file():
        return local
    cached = request.cache_dir / "splits" / name
    if not request.download and not cached.is_file():
        raise InputError(f"Expected the list of {split} at {local} or {cached}.")
    try:
        return Path(pooch.retrieve(BASE_URL + name, f"sha256:{digest}", cached.name, cached.parent))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Expected the list of {split} at {local}, and could not download it ({error}). "
            f"Save {BASE_URL + name} there."
        ) from None


def read_list(path: Path) -> list[str]:
    """The keys of the frames in a list whose lines are `<date>/<drive> <frame> <l|r>`."""
    keys: dict[str, int] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        match = _LINE.fullmatch(line.strip())
        if not match:
            raise InputError(
                f"Line {number} of {path} is {line[:100]!r}, but expected a drive, a frame and l or r, "
                "as in '2011_09_26/2011_09_26_drive_0002_sync 69 l'."
            )
        key = f"{match[1]}/image_0{2 if match[3] == 'l' else 3}/data/{int(match[2]):010}"
        if keys.setdefault(key, number) != number:
            raise InputError(f"Lines {keys[key]} and {number} of {path} name the same frame.")
    if not keys:
        raise InputError(f"{path} lists no frames.")
    return list(keys)
