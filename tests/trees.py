"""Small datasets in the exact folders, names and encodings of the official downloads.

Each `write_<dataset>(root)` fills the dataset's own folder; `write_all(data_root)` writes them all under
their default names. Every frame shows one toy street, whose parts are `PARTS`.
"""

import json

import cv2
import numpy as np
from PIL import Image

SIZE = (128, 64)
FRAMES = 5
"""Per folder or sequence."""
PARTS = ("sky", "building", "road", "car", "terrain")
METRES = (np.inf, 80.0, 10.0, 8.0, 20.0)
"""The depth of each part."""
CITYSCAPES_IDS = (23, 11, 7, 26, 22)
COLOURS = ((120, 170, 220), (150, 110, 90), (80, 80, 85), (190, 40, 40), (90, 150, 70))

DATE = "2011_09_26"
TRAIN_DRIVES = (f"{DATE}_drive_0001_sync", f"{DATE}_drive_0005_sync")
TEST_DRIVE = f"{DATE}_drive_0002_sync"
KITTI_FOCAL = 80.0


def boxes(frame, size):
    """Left, top, right and bottom of each part, in painting order. The car moves with the frame."""
    w, h = size
    car = w // 4 + 2 * (frame % 16)
    return [
        (0, 0, w, h // 4),
        (0, h // 4, w, h // 2),
        (0, h // 2, w, h),
        (car, h // 2, car + w // 4, 3 * h // 4),
        (7 * w // 8, h // 2, w, h),
    ]


def paint(values, frame=0, size=SIZE, dtype=np.uint8):
    """A map that holds `values[i]` on part i."""
    canvas = np.zeros((size[1], size[0], *np.shape(values[0])), dtype)
    for value, (left, top, right, bottom) in zip(values, boxes(frame, size), strict=True):
        canvas[top:bottom, left:right] = value
    return canvas


def save(path, content):
    """Writes text, JSON, or an array of 8 or 16 bits with its channels in RGB order."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif isinstance(content, dict):
        path.write_text(json.dumps(content))
    else:
        assert cv2.imwrite(str(path), content[..., ::-1] if content.ndim == 3 else content)


def save_photo(path, frame=0, size=SIZE, place=""):
    """Each `place` has a texture of its own, which slides by two pixels a frame."""
    rng = np.random.default_rng(list(f"place {place}".encode()))
    texture = rng.integers(-30, 30, (size[1] // 4 + 1, size[0] // 4 + 1, 3)).repeat(4, 0).repeat(4, 1)
    texture = np.roll(texture[: size[1], : size[0]], 2 * frame, axis=1)
    save(path, (paint(COLOURS, frame, size) + texture).astype(np.uint8))


def save_palette(path, ids):
    """A palette PNG, whose colours say nothing of its indices."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(ids)
    image.putpalette(np.random.default_rng(0).integers(0, 256, 768, np.uint8).tobytes())
    image.save(path)


def centimetres(frame):
    return paint([min(100 * metres, 65535) for metres in METRES], frame, dtype=np.uint16)


def kitti_lines(drives, frames, sides="l", digits=1):
    return "".join(f"{DATE}/{d} {f:0{digits}} {side}\n" for d in drives for f in frames for side in sides)


def write_kitti_raw(root):
    """Three drives with both cameras. Only the test drive has LiDAR and annotated depth."""
    (w, h), f = SIZE, KITTI_FOCAL
    cx, cy = w / 2, h / 2 - 2
    save(
        root / DATE / "calib_cam_to_cam.txt",
        "calib_time: 09-Jan-2012 13:57:47\ncorner_dist: 9.950000e-02\nR_rect_00: 1 0 0 0 1 0 0 0 1\n"
        f"S_rect_02: {w:e} {h:e}\nP_rect_02: {f:e} 0 {cx:e} 0 0 {f:e} {cy:e} 0 0 0 1 0\n"
        f"S_rect_03: {w:e} {h:e}\nP_rect_03: {f:e} 0 {cx:e} {-f / 2:e} 0 {f:e} {cy:e} 0 0 0 1 0\n",
    )
    save(
        root / DATE / "calib_velo_to_cam.txt",
        "calib_time: 15-Mar-2012 11:37:16\nR: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 0\ndelta_f: 0 0\ndelta_c: 0 0\n",
    )
    for frame in range(FRAMES):
        for drive in (*TRAIN_DRIVES, TEST_DRIVE):
            for side in "23":
                save_photo(root / DATE / drive / f"image_0{side}/data/{frame:010}.png", frame, place=drive + side)
        depth = paint((0, *METRES[1:]), frame, dtype=np.float32)
        v, u = np.nonzero(depth)
        z = depth[v, u]
        # The Eigen protocol moves every point up and left by a pixel.
        scan = np.stack([z, -(u + 1 - cx) * z / f, -(v + 1 - cy) * z / f, np.ones_like(z)], axis=1)
        path = root / DATE / TEST_DRIVE / f"velodyne_points/data/{frame:010}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        scan.astype("<f4").tofile(path)
        annotated = root / "data_depth_annotated/val" / TEST_DRIVE / "proj_depth/groundtruth/image_02"
        save(annotated / f"{frame:010}.png", (depth * 256).astype(np.uint16))


def write_eigen_lists(root):
    """Lists for `write_kitti_raw`, to go in `<data root>/splits`."""
    save(root / "eigen/test_files.txt", kitti_lines([TEST_DRIVE], range(FRAMES), digits=10))
    save(root / "eigen_benchmark/test_files.txt", kitti_lines([TEST_DRIVE], range(1, FRAMES - 1)))
    save(root / "eigen_zhou/train_files.txt", kitti_lines(TRAIN_DRIVES, range(1, FRAMES - 1), "lr"))
    save(root / "eigen_zhou/val_files.txt", kitti_lines([TEST_DRIVE], [1], "lr"))


def write_kitti_semantics(root):
    for frame in range(FRAMES):
        for split in ("training", "testing"):
            save_photo(root / f"{split}/image_2/{frame:06}_10.png", frame, place=split)
        save(root / f"training/semantic/{frame:06}_10.png", paint(CITYSCAPES_IDS, frame))


def write_camvid(root):
    sequences = {"train": ("0001TP_", "0006R0_f"), "val": ("0016E5_",), "test": ("0001TP_", "Seq05VD_f")}
    for number, (split, prefixes) in enumerate(sequences.items()):
        for prefix in prefixes:
            for frame in range(FRAMES):
                name = f"{prefix}{1000 * number + 30 * frame:06}.png"
                save_photo(root / split / name, frame, place=split + prefix)
                save(root / f"{split}annot" / name, paint((0, 1, 3, 8, 5), frame))


VKITTI_COLOURS = ((90, 200, 255), (140, 140, 140), (100, 60, 100), (255, 127, 80), (210, 0, 200))
VKITTI_LEGEND = "Terrain 210 0 200\nSky 90 200 255\nBuilding 140 140 140\nRoad 100 60 100\n"


def write_vkitti1(root):
    """Each car has a colour of its own, which only its scene's legend gives."""
    for scene, car in (("0001", (200, 205, 220)), ("0002", (243, 232, 201))):
        legend = f"Category(:id) r g b\n{VKITTI_LEGEND}Car:0 {car[0]} {car[1]} {car[2]}\nVan:1 9 8 7\n"
        save(root / f"vkitti_1.3.1_scenegt/{scene}_clone_scenegt_rgb_encoding.txt", legend)
        for frame in range(FRAMES):
            name = f"{scene}/clone/{frame:05}.png"
            save_photo(root / "vkitti_1.3.1_rgb" / name, frame, place=scene)
            save(root / "vkitti_1.3.1_depthgt" / name, centimetres(frame))
            colours = (*VKITTI_COLOURS[:3], car, VKITTI_COLOURS[4])
            save(root / "vkitti_1.3.1_scenegt" / name, paint(colours, frame))
    save(root / "vkitti_1.3.1_rgb/README_rgb.txt", "")


def write_vkitti2(root):
    for scene in ("Scene01", "Scene02"):
        folder = root / scene / "clone"
        save(folder / "colors.txt", f"Category r g b\n{VKITTI_LEGEND}Car 255 127 80\nUndefined 0 0 0\n")
        rows = "".join(f"{f} {side} 725.0087 725.0087 620.5 187\n" for f in range(FRAMES) for side in "01")
        save(folder / "intrinsic.txt", "frame cameraID K[0,0] K[1,1] K[0,2] K[1,2]\n" + rows)
        for frame in range(FRAMES):
            for side in ("Camera_0", "Camera_1"):
                save_photo(folder / f"frames/rgb/{side}/rgb_{frame:05}.jpg", frame, place=scene + side)
                save(folder / f"frames/depth/{side}/depth_{frame:05}.png", centimetres(frame))
                labels = paint(VKITTI_COLOURS, frame)
                save(folder / f"frames/classSegmentation/{side}/classgt_{frame:05}.png", labels)


def write_gta5(root):
    """The last label map is narrower than its image, as some real ones are."""
    for frame in range(FRAMES):
        save_photo(root / f"images/{frame + 1:05}.png", frame)
        size = (SIZE[0] - 4, SIZE[1]) if frame == FRAMES - 1 else SIZE
        save_palette(root / f"labels/{frame + 1:05}.png", paint(CITYSCAPES_IDS, frame, size))


def write_synthia(root):
    """With the calibration that a user adds to get depth."""
    save(root / "camera.json", {"fx": 53, "fy": 53, "cx": 63.5, "cy": 31.5, "width": SIZE[0], "height": SIZE[1]})
    root = root / "RAND_CITYSCAPES"
    for frame in range(FRAMES):
        name = f"{frame:07}.png"
        save_photo(root / "RGB" / name, frame)
        ids = [(1, 0, 0), (2, 0, 0), (3, 0, 0), (8, 4000, 0), (16, 0, 0)]
        save(root / "GT/LABELS" / name, paint(ids, frame, dtype=np.uint16))
        save(root / "Depth/Depth" / name, np.dstack([centimetres(frame)] * 3))


def write_cityscapes(root, size=SIZE):
    """Stills of all three splits, and for `train` and `val` the middle of each still's snippet."""
    fx, baseline = 2262.52, 0.209313
    intrinsic = {"fx": fx, "fy": 2265.3017905988554, "u0": 1096.98, "v0": 513.137}
    extrinsic = {"baseline": baseline, "pitch": 0.038, "roll": 0.0, "x": 1.7, "y": 0.1, "yaw": 0.0, "z": 1.22}
    disparity = [round(256 * fx * baseline / metres) + 1 for metres in METRES]
    # Aachen has many short sequences; Frankfurt has one long one, annotated here and there.
    cities = {
        "train": ("aachen", [(number, 19) for number in range(FRAMES)]),
        "val": ("frankfurt", [(0, 294 + 300 * number) for number in range(FRAMES)]),
        "test": ("berlin", [(number, 19) for number in range(FRAMES)]),
    }
    for split, (city, stills) in cities.items():
        for frame, (sequence, centre) in enumerate(stills):
            name = f"{split}/{city}/{city}_{sequence:06}_{centre:06}"
            ids = (0,) * len(PARTS) if split == "test" else CITYSCAPES_IDS
            save_photo(root / f"leftImg8bit/{name}_leftImg8bit.png", frame, size, city)
            save(root / f"gtFine/{name}_gtFine_labelIds.png", paint(ids, frame, size))
            save(root / f"camera/{name}_camera.json", {"extrinsic": extrinsic, "intrinsic": intrinsic})
            save(root / f"disparity/{name}_disparity.png", paint(disparity, frame, size, np.uint16))
            for step in range(-2, 3) if split != "test" else ():
                path = f"leftImg8bit_sequence/{name[:-6]}{centre + step:06}_leftImg8bit.png"
                save_photo(root / path, frame + step, size, city)


def write_idd(root):
    """Two drives a split, which use the same file names and differ in size."""
    root = root / "IDD_Segmentation"
    names = ("sky", "building", "road", "cargroup", "non-drivable fallback")
    for split, first in (("train", 0), ("val", 10), ("test", 20)):
        for drive, size in ((first, SIZE), (first + 1, (192, 96))):
            for frame in range(FRAMES):
                name = f"{split}/{drive}/{frame:06}"
                save_photo(root / f"leftImg8bit/{name}_leftImg8bit.png", frame, size, drive)
                objects = [
                    {
                        "label": label,
                        "deleted": 0,
                        "polygon": [[x, y], [r - 1, y], [r - 1, b - 1], [x, b - 1]],
                    }
                    for label, (x, y, r, b) in zip(names, boxes(frame, size), strict=True)
                ]
                objects.append({"label": "bus", "deleted": 1, "polygon": [[0, 0], [50.5, 0], [0, 50.5]]})
                objects.append({"label": "pole", "deleted": 0, "polygon": [[5, 5], [5, 40]]})
                if split != "test":
                    drawing = {"imgHeight": size[1], "imgWidth": size[0], "objects": objects}
                    save(root / f"gtFine/{name}_gtFine_polygons.json", drawing)


def write_mapillary(root, version="2.0"):
    for split in ("training", "validation", "testing"):
        for frame in range(FRAMES):
            name, size = f"-{split[:3]}X_9aQ{frame}", SIZE if frame % 2 == 0 else (128, 96)
            save_photo(root / f"{split}/images/{name}.jpg", frame, size, split)
            if split == "testing":
                continue
            folder = "v1.2/labels" if version == "2.0" else "labels"
            save_palette(root / f"{split}/{folder}/{name}.png", paint((27, 17, 13, 55, 29), frame, size))
            if version == "2.0":
                ids = paint((61, 27, 21, 108, 63), frame, size)
                save_palette(root / f"{split}/v2.0/labels/{name}.png", ids)


def write_bdd100k(root):
    for number, split in enumerate(("train", "val", "test")):
        for frame in range(FRAMES):
            name = f"{split}/7d06fef{number}-f7be05a{frame}"
            save_photo(root / f"images/10k/{name}.jpg", frame, place=split)
            if split != "test":
                save(root / f"labels/sem_seg/masks/{name}.png", paint((10, 2, 0, 13, 9), frame))


def write_all(root):
    """A whole data root. `kitti_improved` reads from `kitti_raw`."""
    write_eigen_lists(root / "splits")
    write_bdd100k(root / "bdd100k")
    write_camvid(root / "camvid")
    write_cityscapes(root / "cityscapes")
    write_gta5(root / "gta5")
    write_idd(root / "idd")
    write_kitti_raw(root / "kitti_raw")
    write_kitti_semantics(root / "kitti_semantics")
    write_mapillary(root / "mapillary")
    write_synthia(root / "synthia")
    write_vkitti1(root / "vkitti1")
    write_vkitti2(root / "vkitti2")
    return root
