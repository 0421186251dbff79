"""Measures how well the base maps drives of the virtual world, each with its own street, light and camera.

    python -m tests.drives FOLDER [--drives N] [--frames N] [--without_height]

FOLDER keeps the clips, their true poses and their maps.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from perception.cli import map as command
from perception_datasets import World
from perception_datasets.spec import RandomCamera
from perception_datasets.world.plan import RenderPlan, plan_world
from tests.filming import write_video

FIRST_SEED = 2000


@dataclass(frozen=True)
class OneDrive(RenderPlan):
    @property
    def lengths(self):
        return [self.frames]


def render(world, size):
    """The samples, and their poses in the first camera's frame."""
    samples, poses = zip(*OneDrive(**vars(plan_world(world, size, video=True))).render(0), strict=True)
    return samples, np.linalg.inv(poses[0]) @ poses


def length(poses):
    return np.linalg.norm(np.diff(np.array(poses)[:, :3, 3], axis=0), axis=1).sum()


def measure(folder, seed, frames, with_height):
    clip = folder / f"drive{seed}_{frames}.mp4"
    lens, known = clip.with_suffix(".json"), clip.with_suffix(".npz")
    if not known.exists():
        world = World(frames=frames, seed=seed, random_camera=RandomCamera(focal=(220, 600)), artefacts=0.5)
        samples, truth = render(world, (528, 304))
        write_video(clip, [sample.image for sample in samples], crf="20")
        camera = vars(samples[0].camera)
        lens.write_text(json.dumps({name: camera[name] for name in ("fx", "fy", "cx", "cy", "width", "height")}))
        np.savez(known, poses=truth, height=camera["mount_height"])
    truth, height = np.load(known).values()
    out = folder / ("with_height" if with_height else "without_height")
    flags = ["--mount_height", str(height)] * with_height
    command.main([str(clip), "--out", str(out), "--checkpoint", "base", "--camera", str(lens), *flags])
    found = np.loadtxt(out / f"{clip.stem}_path_kitti.txt").reshape(-1, 3, 4)
    miss = np.linalg.norm(found[-1, :, 3] - truth[-1, :3, 3])
    return f"{seed}: {length(truth):.1f} m, length {length(found) / length(truth) - 1:+.1%}, end {miss:.2f} m off"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--drives", type=int, default=8)
    parser.add_argument("--frames", type=int, default=40)
    parser.add_argument("--without_height", action="store_true")
    args = parser.parse_args()
    for seed in range(FIRST_SEED, FIRST_SEED + args.drives):
        print(measure(args.folder, seed, args.frames, not args.without_height), flush=True)
