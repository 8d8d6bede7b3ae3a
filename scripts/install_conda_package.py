"""Installs one conda-forge package, without its dependencies, on a machine that has no conda."""

import argparse
import asyncio
from pathlib import Path

import rattler


async def install_alone(spec: str, prefix: Path) -> None:
    wanted = rattler.MatchSpec(spec)
    solution = await rattler.solve(
        ["conda-forge"], [wanted], virtual_packages=rattler.VirtualPackage.detect()
    )
    records = [record for record in solution if wanted.matches(record)]
    await rattler.install(records, target_prefix=prefix, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", help="such as laz-perf=3.4")
    parser.add_argument("prefix", type=Path)
    arguments = parser.parse_args()
    asyncio.run(install_alone(arguments.spec, arguments.prefix))


if __name__ == "__main__":
    main()
