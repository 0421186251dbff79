"""Writing a shared folder. Each value in it is copied by name, so a new setting of runs stays private."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from torch import Tensor

from perception import runs
from perception.config.run import AGNOSTIC, Config
from perception.config.shared import LOADING_OPTIONS, SHARED, SharedModel, SharedTarget, target_name
from perception.errors import NOT_FINITE
from perception.inference.predictor import Predictor
from perception.models.encoder import Encoder
from perception.models.weights import BACKBONE, Notes
from perception.sharing.card import CARD, model_card
from perception_datasets import Camera, InputError
from perception_datasets.io.atomic import check_writable, write_atomically


class Shared(NamedTuple):
    targets: dict[str, str]
    """The new name of each."""
    encoder_remark: str
    """Whether the folder holds the encoder, and why."""


def share(run: Path, folder: Path, with_encoder: bool = False) -> Shared:
    """Write `run` into the new `folder`, once a copy has been loaded and has given the run's own outputs."""
    if run == runs.BASE or runs.is_shared(run):
        what = "The base comes with the package" if run == runs.BASE else f"{run} is a shared model already"
        raise InputError(f"{what}. Name a run of your own with --checkpoint.")
    if folder.exists() and not (folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose another --out.")
    check_writable(folder / runs.MODEL)
    predictor = Predictor.load(run)
    description = _description(predictor)
    names = {name: target_name(index) for index, name in enumerate(predictor.config.targets)}
    tensors = {_renamed(key, names): value for key, value in predictor.network.state_dict().items()}
    notes: Notes = {
        "step": predictor.step,
        "masks": {names[x]: predictor.masks[x] for x in names if x in predictor.masks},
    }

    reason = "as asked" if with_encoder else _why_encoder_stays(predictor)
    if reason is None:
        public = {BACKBONE + key for key in _stored_weights(predictor.network.encoder)}
        tensors = {key: value for key, value in tensors.items() if key not in public}
        notes["encoder"] = description.model.encoder.name, predictor.network.encoder.fingerprint()
    with TemporaryDirectory() as temporary:
        draft = Path(temporary)
        write_atomically(draft / SHARED, description.to_yaml())
        runs.save_tensors(draft / runs.MODEL, tensors, **notes)
        _check_copy(predictor, Predictor.load(draft), names)
        write_atomically(draft / CARD, model_card(predictor, description, holds_encoder=reason is not None))
        for name in (runs.MODEL, CARD, SHARED):  # until the last is there, nothing loads the folder
            write_atomically(folder / name, (draft / name).read_bytes())
    remark = f"The encoder is included, {reason}." if reason else "The encoder is left out, since it is the public one."
    return Shared(names, remark)


def _description(predictor: Predictor) -> SharedModel:
    config, encoder = predictor.config, predictor.config.model.encoder
    options = {key: value for key, value in encoder.options.items() if not LOADING_OPTIONS.fullmatch(key)}
    encoder = replace(encoder, weights="random" if encoder.weights == "random" else "hub", options=options)
    try:
        return SharedModel(
            classes=config.classes,
            model=replace(config.model, encoder=encoder),
            targets=_targets(config),
            source_sizes=[source.size for source in config.sources.values()],
            trained_agnostic_head=predictor.trained_head() == AGNOSTIC,
        )
    except ValueError as error:
        raise InputError(f"This run cannot be shared: {error}.") from None


def _targets(config: Config) -> list[SharedTarget]:
    images = [target.mask.image for target in config.targets.values() if target.mask and target.mask.image]
    return [
        SharedTarget(
            size=target.size,
            frame_size=target.frame_size,
            camera=target.camera,
            mask_boxes=target.mask.boxes if target.mask else None,
            mask_image=images.index(target.mask.image) + 1 if target.mask and target.mask.image else None,
        )
        for target in config.targets.values()
    ]


def _renamed(key: str, names: dict[str, str]) -> str:
    """A head's tensors are called after its target."""
    if not key.startswith("heads.for_"):
        return key
    head, _, rest = key.removeprefix("heads.for_").partition(".")
    return f"heads.for_{names.get(head, AGNOSTIC)}.{rest}"


def _why_encoder_stays(predictor: Predictor) -> str | None:
    """None if it is the hub's, bit for bit. The config cannot tell, as a run may start from one that trained it."""
    settings = predictor.config.model.encoder
    if not predictor.network.encoder.is_frozen or settings.weights == "random":
        return "since it is not a frozen public one"
    try:
        public = _stored_weights(Encoder(replace(settings, weights="hub")))
    except InputError:
        return "since the public one could not be fetched to compare with"
    own = _stored_weights(predictor.network.encoder)
    return None if all(torch.equal(own[key], public[key]) for key in own) else "since it differs from the public one"


def _stored_weights(encoder: Encoder) -> dict[str, Tensor]:
    """Those that every machine loads alike. timm resamples the embeddings, and CPUs round that differently."""
    return {key: value for key, value in encoder.backbone.state_dict().items() if value.ndim <= 2}


@torch.no_grad()
def _check_copy(original: Predictor, copy: Predictor, names: dict[str, str]) -> None:
    image = torch.rand(1, 3, 64, 96, generator=torch.Generator().manual_seed(0))
    camera = torch.tensor(Camera.from_fov(60, (96, 64)).matrix())[None]
    for head, new_name in ({AGNOSTIC: AGNOSTIC} | names).items():
        expected, found = original.network(image, camera, head), copy.network(image, camera, new_name)
        if not all(values.isfinite().all() for values in expected.values()):
            raise InputError(NOT_FINITE)
        if not all(torch.equal(found[name], expected[name]) for name in expected):
            raise InputError("The shared model would not predict as the run does, so it was not written.")
