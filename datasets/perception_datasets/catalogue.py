"""From a dataset's name in a config to its reader."""

from pathlib import Path

from perception_datasets.camera import Size
from perception_datasets.classes import ClassSet
from perception_datasets.custom.footage import Footage, Photos
from perception_datasets.custom.labelled import Labelled
from perception_datasets.custom.preprocessing import Rig
from perception_datasets.errors import InputError
from perception_datasets.public.bdd100k import Bdd100k
from perception_datasets.public.camvid import CamVid
from perception_datasets.public.cityscapes import Cityscapes
from perception_datasets.public.gta5 import Gta5
from perception_datasets.public.idd import Idd
from perception_datasets.public.kitti import KittiImproved, KittiRaw, KittiSemantics
from perception_datasets.public.layout import LayoutReader, Request
from perception_datasets.public.mapillary import Mapillary
from perception_datasets.public.synthia import Synthia
from perception_datasets.public.vkitti import VirtualKitti1, VirtualKitti2
from perception_datasets.reader import Reader
from perception_datasets.spec import OWN, Dataset, World

READERS: dict[str, type[LayoutReader]] = {
    "bdd100k": Bdd100k,
    "camvid": CamVid,
    "cityscapes": Cityscapes,
    "gta5": Gta5,
    "idd": Idd,
    "kitti_improved": KittiImproved,
    "kitti_raw": KittiRaw,
    "kitti_semantics": KittiSemantics,
    "mapillary": Mapillary,
    "synthia": Synthia,
    "vkitti1": VirtualKitti1,
    "vkitti2": VirtualKitti2,
}


def dataset_root(spec: Dataset, data_root: Path) -> Path:
    folder = "kitti_raw" if spec.name == "kitti_improved" else spec.name
    return data_root.expanduser() / Path(spec.root or folder).expanduser()


def open_dataset(
    spec: Dataset,
    *,
    data_root: Path,
    cache_dir: Path,
    classes: ClassSet,
    size: Size,
    video: bool = False,
    download: bool = True,
    rig: Rig | None = None,
) -> Reader:
    """Lists the frames of `spec`; with `video`, those that have both neighbours in their own sequence.

    The virtual world is rendered, and footage and photos are decoded, at `size` into `cache_dir`. `download`
    allows KITTI's published lists of frames to be fetched there. `rig` is the camera of a user's own files.
    """
    data_root, cache_dir = data_root.expanduser(), cache_dir.expanduser()
    if spec.name == "world":
        from perception_datasets.world import open_world

        return open_world(spec.world or World(), size, video, classes, cache_dir)
    if spec.name in OWN:
        root, rig = dataset_root(spec, data_root), rig or Rig()
        if spec.name == "footage":
            return Footage(root, rig, size, cache_dir, video)
        if video:
            raise InputError(f"The {spec.name} folder {root} has no video. Use it as `stills`.")
        return Photos(root, rig, size, cache_dir) if spec.name == "photos" else Labelled(root, spec.table, classes, rig)
    if spec.name not in READERS:
        raise InputError(f"There is no dataset {spec.name!r}. Choose from {[*READERS, 'world', *OWN]}.")
    request = Request(dataset_root(spec, data_root), spec.split, classes, video, data_root, cache_dir, download)
    return READERS[spec.name](request)
