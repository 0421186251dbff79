"""Runs several training commands in one launch, since starting processes takes longer than tiny runs do.

Each rank records its weights, gradients and optimiser's rates after every step, and how each command ended.
"""

import json
import sys
from pathlib import Path

from safetensors.torch import save_file

from perception.cli.train import main
from perception.data import survey
from perception.ranks import launched
from perception.training.trainer import Trainer


def run_commands(commands, folder):
    rank, train_step = launched().index, Trainer.train_step
    for name, flags in commands.items():

        def recording(trainer, data, name=name):
            train_step(trainer, data)
            named = dict(trainer.objective.named_parameters())
            named |= {f"{key}.grad": w.grad for key, w in named.items() if w.grad is not None}
            buffers = trainer.objective.named_buffers()
            named |= {key: value for key, value in buffers if "teacher" in key or key.startswith("network.")}
            path = folder / f"{name}-{trainer.stage_name}-{rank}.safetensors"
            save_file({key: x.contiguous() for key, x in named.items()}, path)
            with (folder / f"{name}-{rank}.rates").open("a") as file:
                print(*(group["lr"] for group in trainer.optimisers.network.param_groups), file=file)

        Trainer.train_step = recording
        try:
            main(flags)
        except SystemExit as stop:
            (folder / f"{name}-{rank}.error").write_text(str(stop.code))
        finally:
            Trainer.train_step = train_step


def recording_survey(*arguments, look=survey._with_tilt):
    Path(sys.argv[2], f"{launched().index}.surveyed").touch()
    return look(*arguments)


if __name__ == "__main__":
    survey._with_tilt = recording_survey
    run_commands(json.loads(sys.argv[1]), Path(sys.argv[2]))
