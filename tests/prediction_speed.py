"""Times the whole predict command against its network alone. Run it on an idle machine:

    python -m tests.prediction_speed base runs/small

The 1080p inputs are a zoom into a street of the virtual world. A thousand photos' predictions take 10 GB for a while.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tabulate import tabulate

import perception.cli  # noqa: F401  (its environment must be set before torch loads, as in the command)
from perception import Predictor
from perception.inference.lanes import in_lanes, lane_count
from perception.inference.plans import View
from perception_datasets import Camera
from tests.filming import write_video
from tests.waits import save_copies, street, timed

SIZE, FOV = (1920, 1080), 70
PASSES = 20


def zoom(count):
    """In and out again, as often as it takes."""
    whole, (width, height) = street(SIZE), SIZE
    boxes = [(x * width, x * height, (1 - x) * width, (1 - x) * height) for x in np.linspace(0, 0.15, 40)]
    frames = [np.asarray(whole.resize(SIZE, box=box)) for box in boxes]
    frames += frames[::-1]
    return [frames[number % len(frames)] for number in range(count)]


def network_seconds(predictor, lanes):
    """For each image, which is already decoded and resized."""
    camera = Camera.from_fov(FOV, SIZE)
    view = View.stretched(np.asarray(street(SIZE)), camera, predictor.input_size(SIZE, camera), "agnostic")
    with in_lanes(predictor, lanes) as forward, ThreadPoolExecutor(lanes) as pool:
        list(pool.map(forward, [[view]] * 2 * lanes))
        started = time.perf_counter()
        list(pool.map(forward, [[view]] * PASSES))
        return (time.perf_counter() - started) / PASSES


def measure(run, source, count):
    predictor, lanes = Predictor.load(run), (1, lane_count("cpu", count))
    before = [network_seconds(predictor, each) for each in lanes]
    with TemporaryDirectory() as out:
        whole = timed("predict", "", "tools/predict.py", source, "--checkpoint", run, "--fov", FOV, "--out", out)
    single, paired = count * np.mean([before, [network_seconds(predictor, each) for each in lanes]], 0)
    seconds = whole.seconds
    return run, f"{count} in {source.name}", seconds, single, seconds / single, paired, seconds / paired


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--photos", type=int, default=1000)
    args = parser.parse_args()
    with TemporaryDirectory() as name:
        root = Path(name)
        save_copies(street(SIZE), root, "photos/{n}.jpg", {"": args.photos})
        video = write_video(root / "video.mp4", zoom(args.frames), 30, preset="veryfast", crf="20")
        inputs = {video: args.frames, root / "photos": args.photos}
        rows = [measure(run, source, count) for run in args.runs for source, count in inputs.items()]
    headers = ["Run", "Images", "The command, s", "The network, s", "Ratio", "Two passes at once, s", "Ratio"]
    print(tabulate(rows, headers, "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
