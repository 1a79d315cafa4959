"""Installs packages from conda-forge, with no need for root or conda: `conda_install.py PREFIX PACKAGE...`.

A script, because rattler's threads can abort an interpreter that ends soon after they have run.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def _install(prefix: Path, packages: list[str]) -> None:
    downloads = prefix.parent / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(_install(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:  # rattler's errors share no base class.
        print(" ".join(str(error).split()), file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
