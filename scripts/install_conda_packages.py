"""Installs packages from conda-forge, on a machine that needs no conda."""

import argparse
import asyncio
import json
import shutil
from pathlib import Path

import rattler


async def install(specs: list[str], prefix: Path, alone: bool) -> None:
    wanted = [rattler.MatchSpec(spec) for spec in specs]
    records = await rattler.solve(["conda-forge"], wanted, virtual_packages=rattler.VirtualPackage.detect())
    if alone:
        records = [record for record in records if any(spec.matches(record) for spec in wanted)]
    await rattler.install(records, target_prefix=prefix, show_progress=False)


def copy_licences(prefix: Path, folder: Path) -> None:
    """A package's licences are not installed with it: they stay in the cache."""
    for path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        licences = Path(record["extracted_package_dir"], "info/licenses")
        if licences.is_dir():
            copy = shutil.copytree(licences, folder / record["name"], dirs_exist_ok=True)
            (copy / "PACKAGE").write_text(f"conda-forge's {path.stem}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirements", type=Path, help="a file with lines such as laszip=3.4")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--no-deps", action="store_true", help="leave out their dependencies")
    parser.add_argument("--licences", type=Path, help="a folder that gets each package's licences")
    arguments = parser.parse_args()
    specs = [line for line in arguments.requirements.read_text().splitlines() if line and line[0] != "#"]
    asyncio.run(install(specs, arguments.prefix, arguments.no_deps))
    if arguments.licences:
        copy_licences(arguments.prefix, arguments.licences)


if __name__ == "__main__":
    main()
