"""A network from a run folder, and the base's small file, which leaves out the frozen encoder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Base64Bytes, NonNegativeInt
from torch import Tensor

from perception import runs
from perception.config.load import to_yaml
from perception.config.run import Config
from perception.config.validation import require, validated
from perception.models.network import Network
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically

Notes = dict[str, Any]
BACKBONE = "encoder.backbone."


def _png(content: bytes) -> bytes:
    """Pillow hands some other formats to programs that run what is in them."""
    require(content.startswith(b"\x89PNG\r\n\x1a\n"), "a mask must be a PNG")
    return content


@dataclass
class _SharedNotes:
    """All that a shared model's notes may hold, since they come from a stranger."""

    format: int
    file: str
    step: NonNegativeInt
    masks: dict[str, Annotated[Base64Bytes, AfterValidator(_png)]]
    encoder: tuple[str, list[float]] | None = None


def load_network(run: Path, file: str = runs.MODEL, encoder: Path | str | None = None) -> tuple[Network, Notes]:
    """A run's network, and the notes that it was saved with.

    The base, and a shared model on a frozen encoder, take that from the hub, or else from the folder `encoder`.
    """
    config = runs.run_config(run)
    tensors, notes = runs.load_tensors(run / file)
    if runs.is_shared(run):
        validated(_SharedNotes, notes, str(run / file))
    is_left_out = "encoder" in notes
    if encoder and not is_left_out:
        raise InputError(f"{run} holds its own encoder, so it takes none from elsewhere.")
    if encoder:
        config.model.encoder.weights = str(encoder)
    try:
        network = Network.for_run(config, pretrained=is_left_out)
    except InputError as error:
        if encoder or not is_left_out:
            raise
        raise InputError(
            f"{'The base' if run == runs.BASE else 'This model'}'s encoder is not cached, and cannot be downloaded "
            f"({type(error.__cause__).__name__}). "
            f"Fetch model.safetensors from huggingface.co/timm/{config.model.encoder.name} elsewhere, "
            "and name its folder with --encoder FOLDER, or encoder= in Python."
        ) from error
    if is_left_out:
        tensors = with_own_encoder(tensors, notes, network)
    runs.load_into(network, tensors, run / file)
    return network, notes


def lacks_encoder(run: Path) -> bool:
    return (run / runs.MODEL).is_file() and "encoder" in runs.load_notes(run / runs.MODEL)


def with_own_encoder(tensors: dict[str, Tensor], notes: Notes, network: Network) -> dict[str, Tensor]:
    """`tensors`, completed by the encoder of `network`, which must be the one that they were trained on."""
    name, fingerprint = notes["encoder"]
    found = network.encoder.fingerprint()
    if len(found) != len(fingerprint) or not np.allclose(found, fingerprint, rtol=1e-2, atol=1e-6):
        raise InputError(f"This model was trained on the weights of {name}, and this encoder has others.")
    return {key: value for key, value in network.state_dict().items() if key.startswith(BACKBONE)} | tensors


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
