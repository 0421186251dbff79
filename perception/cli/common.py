"""What the commands share: errors without tracebacks, and configs from the command line."""

import argparse
import gc
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from perception.config.load import preset_names
from perception.errors import Stalled, TrainingError
from perception.signals import INTERRUPTED
from perception_datasets import InputError
from perception_datasets.io.documents import parse_yaml

PATH_SETTINGS = (
    "data_root", "cache_dir", "packs", "init_from", "weights", "pose_weights", "root", "split",
    "footage", "photos", "file", "image", "teacher", "encoder_weights", "guide_weights",
)  # fmt: skip


@contextmanager
def clear_errors() -> Iterator[None]:
    """Decorate a command with this to end it with one message when its input is at fault."""
    try:
        yield
    except (InputError, TrainingError) as error:
        # Every rank holds the error, and once per machine is enough.
        sys.exit(f"error: {error}" if os.environ.get("LOCAL_RANK", "0") == "0" else 1)
    except Stalled as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Pauses the garbage collector, and then tells it to leave what was imported alone.

    torch and timm make half a million lasting objects. It would go through them again and again as they are made,
    and once more at exit.
    """
    is_first = "torch" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first:
            gc.freeze()
        gc.enable()


def command(parse: Callable[[Sequence[str] | None], Any], job: str) -> Callable[..., None]:
    """A command's `main`: it parses, and only then imports the module `job`, so that --help is fast.

    That module's `run` is given what `parse` returns: the flags, or a tuple of the flags and a config's overrides.
    """

    @clear_errors()
    def main(argv: Sequence[str] | None = None) -> None:
        parsed = parse(argv)
        with heavy_imports():
            run = import_module(job).run
        run(*parsed if isinstance(parsed, tuple) else [parsed])

    return main


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def config_parser(description: str) -> argparse.ArgumentParser:
    """A parser for commands that take a config. Read it with `parse_with_overrides`."""
    parser = argparse.ArgumentParser(
        description=description,
        epilog="Any setting can be given as --dotted.key VALUE, with the value in YAML: "
        "--data_root DIR, --seed 1, --targets.kitti.batch 8, --use_targets '[kitti]'.",
        allow_abbrev=False,
    )
    parser.add_argument("--config", help=f"a YAML file or a preset: {', '.join(preset_names())}")
    return parser


def parse_with_overrides(
    parser: argparse.ArgumentParser, argv: Sequence[str] | None = None
) -> tuple[argparse.Namespace, dict[str, Any]]:
    """The parser's own arguments, and all other flags as overrides for `load_config`."""
    _, rest = parser.parse_known_args(argv)
    keys = list(dict.fromkeys(word[2:].partition("=")[0] for word in rest if word.startswith("--")))
    for key in keys:
        parser.add_argument(f"--{key}", dest=key, help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    return args, {key: _value(key, vars(args).pop(key)) for key in keys}


def _value(key: str, text: str) -> Any:
    # YAML would read the folder 2011_09_26 as a number, and cut a path at " #".
    if key.rpartition(".")[2] in PATH_SETTINGS and text != "null" and not text.startswith("{"):
        return text
    return parse_yaml(text, f"The value of --{key}")
