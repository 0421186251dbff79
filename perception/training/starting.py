"""The network that a run starts from: timm's weights, the base, or another run's."""

from pathlib import Path

from perception import runs
from perception.config.run import AGNOSTIC, Config
from perception.models.network import Network
from perception.models.weights import with_own_encoder
from perception_datasets import InputError


def build_network(config: Config, resuming: bool = False) -> Network:
    origin = None if resuming or config.init_from is None else runs.find_run(config.init_from)
    network = Network.for_run(config, pretrained=not resuming and origin in (None, runs.BASE))
    if origin:
        theirs, ours = (each.model.head_classes or each.classes for each in (runs.run_config(origin), config))
        if theirs != ours:
            raise InputError(f"init_from: {origin} has the class set {theirs}, not {ours}.")
        init_from(origin, network)
    return network


def init_from(run: Path, network: Network) -> None:
    """Start from another run's network. The head of a target that it lacked starts as its agnostic head."""
    tensors, notes = runs.load_tensors(run / runs.MODEL)
    if "encoder" in notes:
        tensors = with_own_encoder(tensors, notes, network)
    wanted = {}
    for key in network.state_dict():
        agnostic = f"heads.for_{AGNOSTIC}.{key.split('.', 2)[-1]}" if key.startswith("heads.") else key
        if (value := tensors.get(key, tensors.get(agnostic))) is None:
            raise InputError(f"init_from: {run} has another network, without {key}.")
        wanted[key] = value
    runs.load_into(network, wanted, run / runs.MODEL)
