"""The work of share: choosing the run, and saying what its folder holds."""

import argparse

from perception import runs
from perception.sharing.card import CARD
from perception.sharing.folder import share


def run(args: argparse.Namespace) -> None:
    origin = args.checkpoint or runs.newest_run()
    print(f"Sharing the {'' if args.checkpoint else 'newest '}run: {origin}", flush=True)
    shared = share(runs.find_run(origin), args.out, args.with_encoder)
    print(shared.encoder_remark)
    for name, new_name in shared.targets.items():
        print(f"The target {name} is called {new_name}.")
    print(f"Model: {args.out} ({(args.out / runs.MODEL).stat().st_size / 1e6:.1f} MB)")
    print(f"Nothing was uploaded. Read {args.out / CARD}, and add a licence before you publish it.")
