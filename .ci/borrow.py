"""borrow.py WHEEL FOLDER: link the wheel's declared dependencies, and theirs, from this environment into FOLDER.

Nothing else is linked, so an undeclared dependency fails there as it would for a user. A module that the wheel
imports must also be declared by the wheel itself, even if no check runs the line that imports it.
"""

import ast
import sys
import zipfile
from collections.abc import Iterator
from importlib.metadata import Distribution, PathDistribution, distribution, packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def requirements(package: Distribution, extras: set[str]) -> Iterator[Requirement]:
    for requirement in map(Requirement, package.requires or ()):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": extra}) for extra in {"", *extras}):
            yield requirement


def imports(wheel: zipfile.ZipFile) -> Iterator[str]:
    for name in wheel.namelist():
        for node in ast.walk(ast.parse(wheel.read(name))) if name.endswith(".py") else ():
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def main(path: Path, folder: Path) -> None:
    wheel = zipfile.ZipFile(path)
    (info,) = (entry for entry in zipfile.Path(wheel).iterdir() if entry.name.endswith(".dist-info"))
    ours = PathDistribution(info)
    wanted = list(requirements(ours, set()))

    # What an extra brings may be imported too, but is not linked, so the checks show that it is optional.
    extras = set(ours.metadata.get_all("Provides-Extra") or ()) - {"dev"}
    declared, owners = {canonicalize_name(each.name) for each in requirements(ours, extras)}, packages_distributions()
    foreign = set(imports(wheel)) - sys.stdlib_module_names - {"perception", "perception_datasets"}
    if missing := [name for name in foreign if declared.isdisjoint(map(canonicalize_name, owners.get(name, ())))]:
        sys.exit(f"The wheel imports {', '.join(sorted(missing))}, which pyproject.toml does not declare.")

    links: dict[str, str] = {}
    seen = set()
    while wanted:
        requirement = wanted.pop()
        if (key := (requirement.name, *sorted(requirement.extras))) not in seen:
            seen.add(key)
            package = distribution(requirement.name)
            wanted += requirements(package, requirement.extras)
            links |= {top: str(package.locate_file(top)) for top in {file.parts[0] for file in package.files or ()}}
    folder.mkdir()
    for top in links.keys() - {"..", "__pycache__"}:
        (folder / top).symlink_to(links[top])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
