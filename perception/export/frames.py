"""The frames that calibrate a graph, and the others that check it. No label, depth or validation set is opened."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest

import numpy as np
from numpy.typing import NDArray

from perception.config.run import Config
from perception.data.entries import dataset_entries
from perception.data.packs import open_entry
from perception.export.deployed import MOUNT
from perception.export.sessions import Arrays
from perception_datasets import Camera, InputError, Reader, Size, World, evenly_spaced
from perception_datasets.world.plan import plan_world

CALIBRATING, CHECKING = 8, 4
"""Frames."""


class Frames:
    """The run's own training frames at `size`, or streets of the virtual world if too few of those are at hand.

    Each is given as a graph's inputs, for a batch of one.
    """

    def __init__(self, config: Config, size: Size) -> None:
        self._size = size
        self._own = _own_frames(config)
        self.are_own = len(self._own) == CHECKING + CALIBRATING
        self.origin = "the run's own frames" if self.are_own else "frames of the virtual world"
        self._world = plan_world(World(frames=CHECKING + CALIBRATING, queues=0.25, artefacts=0.5), size, video=False)

    @cached_property
    def checking(self) -> list[Arrays]:
        """Every other one has a mount, so that both uses of the optional inputs are checked."""
        return [self._inputs(number, is_mounted=number % 2 == 1) for number in range(CHECKING)]

    @cached_property
    def calibrating(self) -> list[Arrays]:
        return [self._inputs(CHECKING + number, is_mounted=number % 2 == 1) for number in range(CALIBRATING)]

    def _inputs(self, number: int, is_mounted: bool) -> Arrays:
        if self.are_own:
            reader, index = self._own[number]
            sample = reader.original(index, reader.offers & {"camera"}).fitted(self._size)
        else:
            sample = self._world.render(number)[0][0]
        # Both sides of a comparison get the same camera, so a plausible one serves where the true one is unknown.
        camera = sample.camera or self._world.camera
        height, tilt = (camera.mount_height or 1.65, camera.tilt or 1.0) if is_mounted else (None, None)
        return graph_inputs(sample.image, replace(camera, mount_height=height, tilt=tilt))


def graph_inputs(image: NDArray[np.uint8], camera: Camera) -> Arrays:
    """For a batch of one."""
    mount = dict(zip(MOUNT, camera.mount()[:, None], strict=True))
    return {"image": image[None], "camera": camera.matrix()[None], **mount}


def _own_frames(config: Config) -> list[tuple[Reader, int]]:
    """The training sets take turns, each with frames from all along it."""
    count = CHECKING + CALIBRATING
    readers = list(_readers(config))
    turns = chain(*zip_longest(*([k] * min(len(reader), count) for k, reader in enumerate(readers))))
    owners = [k for k in turns if k is not None][:count]
    # The first frames taken check the graph, so they come from the middle of each set.
    indices = [evenly_spaced(len(reader), owners.count(k)) for k, reader in enumerate(readers)]
    return [(readers[k], indices[k].pop(len(indices[k]) // 2)) for k in owners]


def _readers(config: Config) -> Iterator[Reader]:
    """Of each real domain, its stills, or else its video."""
    found = set()
    for entry in dataset_entries(config):
        if entry.trains and not entry.is_rendered and entry.domain not in found:
            with suppress(InputError):  # a run may have left its data behind
                reader = open_entry(entry)
                reader.image(0)
                found.add(entry.domain)
                yield reader
