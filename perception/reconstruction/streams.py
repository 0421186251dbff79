"""Replacing each video stream by its reconstructed frames, less those that are held out to judge the run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from perception.config.run import Config
from perception.data.streams import Stream
from perception.ranks import Ranks
from perception.reconstruction.held_out import Outcome
from perception.reconstruction.readers import Subset
from perception.reconstruction.stores import StoredPart, cache_entry, reconstruct_video
from perception_datasets import Reader
from perception_datasets.storage.frame_store import StoredFrame

AT_ODDS = 1.25
"""The factor by which a reconstruction's metres may differ from the others', each taken against the guide's."""
CONTRADICTION = 1.08
"""The factor by which the focal length that fits the footage may differ from the given one."""
HELD_OUT, FEWEST_TO_SPARE = 10, 5
"""One stretch in ten is held out. Of fewer than five, that share of the frames at the end is."""


@contextmanager
def reconstructed(config: Config, streams: list[Stream], ranks: Ranks) -> Iterator[tuple[list[Stream], list[Outcome]]]:
    """The streams to train on, and what became of each video. The points are safe in the cache until the block ends."""
    outcomes = []
    videos = [stream for stream in streams if stream.is_video and config.weighs("points") and config.model.depth]
    with ranks.sync_errors():
        entry = videos and cache_entry(config)
    for video in videos:
        if not (entry and video.reader.camera(0).mount_height):
            ranks.print(f"warning: {video.name} has no mount_height, so it is not reconstructed.", sys.stderr)
            continue
        ranks.print(f"Reconstructing {video.name}.", sys.stderr)
        parts = reconstruct_video(config, video, entry, ranks)
        _drop_odd_ones(parts)
        training, held_out = _split([part.frames for part in parts if not part.fault])
        warnings = [*_faults(video, parts), *_contradiction(video, parts)]
        for text in warnings:
            ranks.print(f"warning: {text}", sys.stderr)
        outcomes.append(Outcome(video, held_out, len(training), warnings))
        unseen = _keys_between(video.reader, held_out)
        streams = [new for old in streams if (new := _replaced(old, video, training, unseen))]
    yield streams, outcomes


def _drop_odd_ones(parts: list[StoredPart]) -> None:
    sound = [part for part in parts if not part.fault]
    if len(sound) < 3:
        return
    usual = np.median([part.against_guide for part in sound])
    for part in sound:
        if not 1 / AT_ODDS < (ratio := part.against_guide / usual) < AT_ODDS:
            part.fault = f"its metres are {ratio:.2f} times those of the other stretches"


def _split(stretches: list[list[StoredFrame]]) -> tuple[list[StoredFrame], list[StoredFrame]]:
    frames = [frame for stretch in stretches for frame in stretch]
    if len(stretches) >= FEWEST_TO_SPARE:
        held_out = [frame for stretch in stretches[FEWEST_TO_SPARE // 2 :: HELD_OUT] for frame in stretch]
    else:
        held_out = frames[len(frames) - len(frames) // HELD_OUT :]
    # Nor may a held-out frame serve as a neighbour.
    unseen = {frame.read("frames")[0] for frame in held_out}
    return [frame for frame in frames if unseen.isdisjoint(frame.read("frames"))], held_out


def _keys_between(reader: Reader, frames: list[StoredFrame]) -> set[str]:
    """Of those frames, and of all that lie between two of them in one stretch."""
    by_store: dict[Path, list[int]] = {}
    for frame in frames:
        by_store.setdefault(frame.store.path, []).extend(frame.read("frames").tolist())
    return {reader.keys[index] for indices in by_store.values() for index in range(min(indices), max(indices) + 1)}


def _replaced(stream: Stream, video: Stream, training: list[StoredFrame], unseen: set[str]) -> Stream | None:
    if stream is video and training:
        triplets = [frame.read("frames").tolist() for frame in training]
        reader = Subset(video.reader, [each[0] for each in triplets], [each[1:] for each in triplets])
        return replace(video, reader=reader, geometry=training)
    if stream is video:  # what cannot be mapped would mislead the photometric loss too, but still teaches labels
        return replace(video, is_video=False, reader=_without(video.reader, set())) if video.is_primary else None
    is_same_footage = stream.domain == video.domain and stream.settings.stills == video.settings.video
    return replace(stream, reader=_without(stream.reader, unseen)) if is_same_footage and unseen else stream


def _without(reader: Reader, keys: set[str]) -> Reader:
    return Subset(reader, [index for index, key in enumerate(reader.keys) if key not in keys])


def _faults(video: Stream, parts: list[StoredPart]) -> Iterator[str]:
    keys = video.reader.keys
    for part in (part for part in parts if part.fault):
        yield f"{video.name}: the stretch from {keys[part.first]} to {keys[part.last]} is left out, since {part.fault}."
    if all(part.fault for part in parts):
        yield f"{video.name}: no stretch could be reconstructed, so this video neither teaches nor checks depth."


def _contradiction(video: Stream, parts: list[StoredPart]) -> Iterator[str]:
    ratios = [part.focal_ratio for part in parts if part.focal_ratio]
    if ratios and not 1 / CONTRADICTION < (ratio := float(np.median(ratios))) < CONTRADICTION:
        given = video.reader.camera(0)
        yield (
            f"{video.name}: the footage contradicts its calibration. It fits a field of view of "
            f"{replace(given, fx=given.fx * ratio).fov:.1f} degrees, and {given.fov:.1f} was given. Metres suffer "
            "by as much. Correct the camera, or give only its mount_height."
        )
