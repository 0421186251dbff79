"""The model card. Its only text from the user is the names of their classes."""

import re

import yaml

from perception.config.run import Config
from perception.config.shared import SharedModel, SharedTarget, target_name
from perception.inference.predictor import Predictor
from perception_datasets import size_text
from perception_datasets.catalogue import READERS

CARD = "README.md"
USE = """```sh
perception-predict street.jpg --out predictions --checkpoint FOLDER --fov 90
```

```python
from perception import Predictor

result = Predictor.load("FOLDER")("street.jpg", fov=90)
```

`FOLDER` is this folder, or `hf:OWNER/NAME` once it is on the Hugging Face hub. `fov` is the photo's horizontal field
of view in degrees. Loading runs no code from this folder."""
LIMITS = """This card states no score. Measure the model on your own frames with `perception-eval-seg --folder` and
`perception-eval-depth --folder`. It has not been validated for any use on which safety depends."""


def model_card(predictor: Predictor, description: SharedModel, holds_encoder: bool) -> str:
    has_labels, has_depth = bool(predictor.network.head_names), predictor.network.depth is not None
    tasks = ["image-segmentation"] * has_labels + ["depth-estimation"] * has_depth
    outputs = " and ".join(["semantic labels"] * has_labels + ["depth in metres"] * has_depth)
    metadata = {"library_name": "street-perception", "pipeline_tag": tasks[0], "tags": [*tasks, "autonomous-driving"]}
    sections = {
        "Use": USE,
        "Network": _network(predictor, holds_encoder),
        "Classes": _classes(predictor) if has_labels else "",
        "Cameras": _cameras(description.targets) if description.targets else "",
        "Training": _training(predictor.config, predictor.step),
        "Limits": LIMITS,
    }
    head = f"---\n{yaml.safe_dump(metadata, sort_keys=False)}---\n\n# A street-perception model\n\n"
    body = "".join(f"\n## {title}\n\n{text}\n" for title, text in sections.items() if text)
    return f"{head}It gives {outputs} for the images of a road camera.\n{body}"


def _network(predictor: Predictor, holds_encoder: bool) -> str:
    millions = sum(weight.numel() for weight in predictor.network.parameters()) / 1e6
    origin = (
        "`model.safetensors` holds them all."
        if holds_encoder
        else "The encoder is frozen, so its weights come from timm's page on the hub, or from `--encoder FOLDER`."
    )
    return f"It has {millions:.1f} million weights, on the encoder `{predictor.config.model.encoder.name}`. {origin}"


def _classes(predictor: Predictor) -> str:
    return _table(["Label", "Class"], [[str(k), _as_text(name)] for k, name in enumerate(predictor.classes.names)])


def _cameras(targets: list[SharedTarget]) -> str:
    rows = []
    for index, target in enumerate(targets):
        spec = target.camera
        frame_size = target.frame_size or (spec.size if spec else None)
        rows.append(
            [
                f"`{target_name(index)}`",
                size_text(frame_size) if frame_size else "",
                size_text(target.size),
                f"{spec.resolve(frame_size or target.size).fov:.1f} degrees" if spec else "",
                f"{spec.mount_height:g} m" if spec and spec.mount_height else "",
                "No" if target.mask_boxes is None else "Yes",
            ]
        )
    table = _table(["Target", "Frames", "Network's input", "Field of view", "Height", "Masked"], rows)
    return f"It was adapted to these. Given no camera, an image of a size under Frames takes that row's.\n\n{table}"


def _training(config: Config, step: int) -> str:
    facts = [f"It trained for {step:,} of its {config.steps:,} steps."]
    for verb, origin in (("started from", config.init_from), ("was taught by", config.teacher)):
        if origin:
            known = "the package's base, which saw only the virtual world"
            facts.append(f"It {verb} {known if origin == 'base' else 'another model, whose data is not listed here'}.")
    for kind, domains in (("Labelled", config.sources), ("Unlabelled", config.targets)):
        datasets = [dataset for x in domains.values() for dataset in (x.stills, x.video) if dataset]
        if titles := sorted({_dataset_title(dataset.name) for dataset in datasets}):
            facts.append(f"{kind} data: {', '.join(titles)}.")
    facts.append("The terms of that data, and of the encoder, may apply to these weights.")
    return "\n".join(f"- {fact}" for fact in facts)


def _dataset_title(name: str) -> str:
    return "the virtual world" if name == "world" else f"`{name}`" if name in READERS else "the author's own"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _as_text(name: str) -> str:
    """Markdown and HTML read a numeric reference as the character alone."""
    return re.sub(r"[^\w ]|_", lambda found: f"&#{ord(found[0])};", name)
