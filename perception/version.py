"""What changes whenever the code does. The package's version number changes only with a release."""

from pathlib import Path

import perception_datasets
from perception_datasets.io.identity import code_digest


def code_version() -> str:
    return code_digest(Path(__file__).parent, Path(perception_datasets.__file__).parent)
