"""Times how long generated 1080p footage takes to be ready to train on, from an empty cache.

    python -m tests.long_footage FOLDER MINUTES [--world]

FOLDER keeps one clip of a minute, to which the card's clips are links. `--world` also renders the virtual world.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

from tests.filming import FOV, drive, write_video

PREPARE = """
import sys
from perception.data.streams import open_streams
from perception.data.survey import load_surveyed_config
print(open_streams(load_surveyed_config(sys.argv[1]))[-1].reader.notes[0])
"""


def write_minute(path):
    """Five seconds of H.264 at 30 frames and 15 Mbit a second, twelve times over."""
    options = {"preset": "veryfast", "g": "30", "crf": "10", "maxrate": "15M", "bufsize": "15M"}
    part = write_video(path.with_name("part.mp4"), drive(150, 0.2, (1920, 1080)), 30, **options)
    with av.open(str(path), "w") as whole:
        for repeat in range(12):
            with av.open(str(part)) as source:
                stream = whole.streams[0] if repeat else whole.add_stream_from_template(source.streams[0])
                for packet in filter(lambda packet: packet.size, source.demux()):
                    shift = round(5 * repeat / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    whole.mux(packet)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("minutes", type=int)
    parser.add_argument("--world", action="store_true")
    args = parser.parse_args()
    if not (minute := args.folder / "minute.mp4").exists():
        write_minute(minute)
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder = Path(name)
        (folder / "card").mkdir()
        for number in range(args.minutes):
            (folder / f"card/{number}.mp4").hardlink_to(minute)
        day = {"footage": "card", "camera": {"fov": FOV, "mount_height": 1.4}}
        settings = {"base": "footage", "targets": {"day": day}, "cache_dir": str(folder / "cache")}
        (folder / "card.yaml").write_text(json.dumps(settings | ({} if args.world else {"sources": {"world": None}})))
        began = time.monotonic()
        subprocess.run([sys.executable, "-c", PREPARE, folder / "card.yaml"], check=True)
        seconds, memory = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
        cache = sum(path.stat().st_size for path in (folder / "cache").rglob("*")) / 1e9
    print(f"{args.minutes} minutes: {seconds:.0f} s, {cache:.2f} GB of cache, {memory:.2f} GB in the largest process")


if __name__ == "__main__":
    main()
