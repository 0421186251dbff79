"""From a dataset's name in a config to its reader."""

from pathlib import Path

from perception_datasets import CUSTOM, ClassSet, DatasetSpec, InputError, Reader, Size, World
from perception_datasets.coarse import told_apart
from perception_datasets.custom.card import Card
from perception_datasets.custom.footage import Footage, Photos
from perception_datasets.custom.labelled import Labelled
from perception_datasets.custom.masks import table_classes
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.custom.selection import Selection
from perception_datasets.plugins import import_subclass
from perception_datasets.public.layout import LayoutReader, Request
from perception_datasets.spec import dataset_root

READERS = {
    "bdd100k": "bdd100k:Bdd100k",
    "camvid": "camvid:CamVid",
    "cityscapes": "cityscapes:Cityscapes",
    "gta5": "gta5:Gta5",
    "idd": "idd:Idd",
    "kitti_improved": "kitti:KittiImproved",
    "kitti_raw": "kitti:KittiRaw",
    "kitti_semantics": "kitti:KittiSemantics",
    "mapillary": "mapillary:Mapillary",
    "synthia": "synthia:Synthia",
    "vkitti1": "vkitti:VirtualKitti1",
    "vkitti2": "vkitti:VirtualKitti2",
}
"""The public datasets, each as its module in `public` and its class."""


def reader_class(name: str) -> type[LayoutReader]:
    if name not in READERS and ":" not in name:
        names = [*READERS, "world", *CUSTOM]
        raise InputError(f"There is no dataset {name!r}. Choose from {names}, or name your own as module:Class.")
    return import_subclass(f"perception_datasets.public.{READERS[name]}" if name in READERS else name, LayoutReader)


def dataset_classes(spec: DatasetSpec, classes: ClassSet) -> ClassSet:
    """`classes` as far as the labels of `spec` tell them apart. It opens no file."""
    if spec.name in CUSTOM:
        return table_classes(spec.table, classes, Path(str(spec.root)))
    ids = "cityscapes" if spec.name == "world" else getattr(reader_class(spec.name), "ids", None)
    return told_apart(classes, ids) if ids else classes


def open_dataset(
    spec: DatasetSpec,
    *,
    data_root: Path,
    cache_dir: Path,
    classes: ClassSet,
    size: Size,
    video: bool = False,
    download: bool = True,
    preprocess: Preprocessor | None = None,
    selection: Selection | None = None,
) -> Reader:
    """Lists the frames of `spec`; with `video`, those that have both neighbours in their own sequence.

    The virtual world is rendered, and footage and photos are decoded, at `size` into `cache_dir`. `download`
    allows KITTI's published lists of frames to be fetched there. `preprocess` is for a user's own files,
    and `selection` for their footage.
    """
    data_root, cache_dir = data_root.expanduser(), cache_dir.expanduser()
    root, preprocess = dataset_root(spec, data_root), preprocess or Preprocessor()
    if spec.name == "world":
        from perception_datasets.world import open_world  # it takes half a second, which scoring need not wait

        return open_world(spec.world or World(), size, video, classes, cache_dir)
    if spec.name == "footage":
        return Footage(Card(root, preprocess, size, selection or Selection(), cache_dir), video)
    if spec.name in CUSTOM and video:
        raise InputError(f"The {spec.name} folder {root} has no video. Use it as `stills`.")
    if spec.name == "photos":
        return Photos(root, preprocess, size, cache_dir)
    if spec.name == "labelled":
        return Labelled(root, spec.table, classes, preprocess, spec.image_suffix, spec.mask_suffix)
    return reader_class(spec.name)(
        Request(root, spec.split, classes, video, data_root, cache_dir, download, spec.camera)
    )
