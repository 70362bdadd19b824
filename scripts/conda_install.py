"""Installs packages from conda-forge without a conda client: `conda_install.py DIRECTORY SPEC…`."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def install_packages(directory: str, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, directory, show_progress=False)


asyncio.run(install_packages(sys.argv[1], sys.argv[2:]))
os._exit(0)  # The library's worker threads can crash the interpreter while it shuts down.
