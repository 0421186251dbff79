"""Strikes jobs at random moments, runs each again, and compares its result with an unbroken job's.

    sudo mount -t tmpfs -o size=200m tmpfs /mnt/small
    python -m tests.drill /mnt/small [--trials 100] [--seed 0]

The folder must be on a small disk of its own, since the drill fills that.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import onnxscript  # noqa: F401 (imported once, for all the forked exports)
import torch
import torch._dynamo

from perception import runs
from perception.cli import export, predict, train
from perception.cli.common import clear_errors
from perception.data.streams import open_streams
from perception.data.survey import load_surveyed_config
from perception_datasets.io.atomic import PARTIAL_FILES
from perception_datasets.io.identity import cache_name
from tests.filming import drive, write_frames, write_video

TINY = Path(__file__).with_name("tiny.yaml")
JOBS = {"decode": 23, "render": 23, "train": 23, "predict": 23, "export": 8}
"""How often each is drawn."""
STRIKES = ("kill -9", "kill -9", "Ctrl-C", "SIGTERM", "disk stays full", "disk is full for a moment")


def run_job(name, inputs, out):
    def prepare(settings):
        digests = []
        for stream in open_streams(load_surveyed_config(TINY, settings | {"cache_dir": str(out / "cache")})):
            samples = (stream.reader.original(index, stream.offers) for index in range(len(stream.reader)))
            digests += [cache_name(x.image.tobytes(), x.camera, [y.tobytes() for y in x.neighbours]) for x in samples]
        (inputs / "prepared.txt").write_text(cache_name(digests))

    alone = {"targets.dusk": None, "targets.fog": None}
    if name == "decode":
        card = {"footage": str(inputs / "card"), "camera": {"fov": 80}, "size": [160, 96], "footage_frames": 160}
        clear_errors()(prepare)(alone | {"sources.world": None, "targets.day": card})
    elif name == "render":
        clear_errors()(prepare)(alone | {"sources.world.stills.world.frames": 24})
    elif name == "train":
        flags = ["--cache_dir", str(inputs / "cache"), "--save_every", "1", "--no_report"]
        train.main(["--config", str(TINY), "--out", str(out / "run"), "--resume", *flags])
    elif name == "predict":
        flags = ["--fov", "80", "--save", "depth", "labels", "overlay", "maps"]
        predict.main([str(inputs / "media"), "--out", str(out), "--checkpoint", str(inputs / "run"), *flags])
    else:
        export.main(["--checkpoint", str(inputs / "run"), "--out", str(out / "model.onnx")])


def result(name, inputs, out):
    if name in ("decode", "render"):
        return (inputs / "prepared.txt").read_text()
    if name == "train":
        files = (runs.load_tensors(out / "run" / file)[0] for file in (runs.CHECKPOINT, runs.MODEL))
        return [{key: value.numpy().tobytes() for key, value in tensors.items()} for tensors in files]
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("[!.]*") if path.is_file()}


def start(name, inputs, out):
    def child():
        os.setsid()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        log = os.open(inputs / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1), os.dup2(log, 2)
        run_job(name, inputs, out)

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    return process


def finish(process):
    process.join(300)
    assert process.exitcode is not None, "it hangs"
    return process.exitcode


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
        for size in (1 << 20, 1):
            with suppress(OSError):
                while ballast.write(bytes(size)):
                    pass
    yield
    (disk / "ballast").unlink(missing_ok=True)


def strike(how, process, disk):
    if how.startswith("disk"):
        with filled(disk):
            process.join(300 if how == "disk stays full" else 0.3)
    else:
        with suppress(ProcessLookupError):
            if how == "kill -9":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGINT if how == "Ctrl-C" else signal.SIGTERM)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("disk", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if shutil.disk_usage(args.disk).total > 1e9:
        sys.exit(f"{args.disk} is on a disk of over 1 GB, which this would fill.")
    torch.set_num_threads(1)
    rng, outcomes, failures = random.Random(args.seed), Counter(), 0
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory(dir=args.disk) as small:
        inputs, out, expected, seconds = Path(folder), Path(small) / "out", {}, {}
        for number in range(4):
            write_video(inputs / f"card/{number}.mp4", drive(100, start=number), g="10")
        write_video(write_frames(inputs / "media", drive(8)) / "drive.mp4", drive(30))
        for name in ("train", *JOBS):  # the first renders the worlds, and gives a run to predict with
            began = time.monotonic()
            assert finish(start(name, inputs, out)) == 0, (inputs / "log").read_text()
            seconds[name], expected[name] = time.monotonic() - began, result(name, inputs, out)
            if name == "train":
                shutil.copytree(out / "run", inputs / "run", dirs_exist_ok=True)
            shutil.rmtree(out)
        for trial in range(args.trials):
            (name,), how = rng.choices(list(JOBS), list(JOBS.values())), rng.choice(STRIKES)
            process = start(name, inputs, out)
            time.sleep(rng.uniform(0.05, 0.9) * seconds[name])
            strike(how, process, Path(small))
            status, said = finish(process), (inputs / "log").read_text()
            faults = ["a traceback"] * ("Traceback" in said)
            faults += ["a crash"] * (status in (-signal.SIGSEGV, -signal.SIGABRT))
            faults += ["a wrong result with status 0"] * (status == 0 and result(name, inputs, out) != expected[name])
            if finish(start(name, inputs, out)):
                faults.append(f"a rerun that fails: {(inputs / 'log').read_text()}")
            elif result(name, inputs, out) != expected[name]:
                faults.append("another result")
            faults += ["litter"] * any(out.rglob(PARTIAL_FILES))
            if faults:
                print(f"Trial {trial}, {name}, {how}: {', '.join(faults)}\n{said}", flush=True)
            failures += bool(faults)
            outcomes[name, "stopped" if status else "finished all the same"] += 1
            shutil.rmtree(out)
    for (name, outcome), count in sorted(outcomes.items()):
        print(f"{name}: {count} {outcome}")
    print(f"{args.trials - failures} of {args.trials} trials ended like an unbroken job.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
