"""A network from a run folder, and the base's small file, which leaves out the frozen encoder."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from perception import runs
from perception.config.load import to_yaml
from perception.config.run import Config
from perception.models.network import Network
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically

Notes = dict[str, Any]
_BACKBONE = "encoder.backbone."


def load_network(run: Path, file: str = runs.MODEL, encoder: Path | str | None = None) -> tuple[Network, Notes]:
    """A run's network, and the notes that it was saved with. `encoder` holds the base's, in place of the hub."""
    config = runs.run_config(run)
    tensors, notes = runs.load_tensors(run / file)
    lacks_encoder = "encoder" in notes
    if encoder and not lacks_encoder:
        raise InputError(f"{run} holds its own encoder. Only the base takes one from elsewhere.")
    if encoder:
        config.model.encoder.weights = str(encoder)
    try:
        network = Network.for_run(config, pretrained=lacks_encoder)
    except InputError as error:
        if encoder or not lacks_encoder:
            raise
        raise InputError(
            f"The base's encoder is not cached, and cannot be downloaded ({type(error.__cause__).__name__}). "
            f"Fetch model.safetensors from huggingface.co/timm/{config.model.encoder.name} elsewhere, "
            "and name its folder with --encoder FOLDER, or encoder= in Python."
        ) from error
    if lacks_encoder:
        tensors = with_own_encoder(tensors, notes, network)
    runs.load_into(network, tensors, run / file)
    return network, notes


def with_own_encoder(tensors: dict[str, Tensor], notes: Notes, network: Network) -> dict[str, Tensor]:
    """The base's `tensors`, completed by the encoder of `network`, which must be the one that they were trained on."""
    name, fingerprint = notes["encoder"]
    found = network.encoder.fingerprint()
    if len(found) != len(fingerprint) or not np.allclose(found, fingerprint, rtol=1e-2, atol=1e-6):
        raise InputError(f"The base was trained on the weights of {name}, and this encoder has others.")
    return {key: value for key, value in network.state_dict().items() if key.startswith(_BACKBONE)} | tensors


def save_base(run: Path, folder: Path) -> None:
    """Write a finished run on a frozen encoder as a base: its own weights in float16, and no path of this machine."""
    config, (network, notes) = runs.run_config(run), load_network(run)
    if not network.encoder.is_frozen or notes["step"] < config.steps:
        raise InputError(f"{run} is unfinished or has trained its encoder, so it cannot be a base.")
    own = {key: value for key, value in network.state_dict().items() if not key.startswith("encoder.")}
    tensors = {"encoder.mean": network.encoder.mean, "encoder.std": network.encoder.std}
    tensors |= {key: value.half() for key, value in own.items()}
    encoder = config.model.encoder.name, network.encoder.fingerprint()
    runs.save_tensors(folder / runs.MODEL, tensors, step=config.steps, encoder=encoder)
    config.model.encoder.weights = "hub"
    config = replace(config, data_root=None, cache_dir=Config.cache_dir, threads=None)
    write_atomically(folder / runs.CONFIG, to_yaml(config))
