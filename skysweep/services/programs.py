"""Finds the programs that Skysweep runs, and fetches missing ones into the user's cache."""

import logging
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from skysweep.errors import ServiceError
from skysweep.services.process import telling_line

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Download:
    """A folder in the cache that is complete or counts as absent."""

    title: str
    folder_name: str
    """Changes with the version, so that an upgrade fetches again."""
    install: Callable[[Path], None]

    def find(self, cache_dir: Path) -> Path | None:
        folder = cache_dir / self.folder_name
        return folder if (folder / ".complete").exists() else None

    def fetch(self, cache_dir: Path) -> Path:
        """The folder, installed first if need be."""
        if found := self.find(cache_dir):
            return found
        folder = cache_dir / self.folder_name
        cache_dir.mkdir(parents=True, exist_ok=True)
        with FileLock(cache_dir / f"{self.folder_name}.lock"):
            if not self.find(cache_dir):
                logger.info("Fetching %s into %s", self.title, folder)
                shutil.rmtree(folder, ignore_errors=True)
                try:
                    self.install(folder)
                except ServiceError as error:
                    raise ServiceError(
                        f"{self.title} could not be fetched ({error}): "
                        "run `skysweep doctor --fetch` while online"
                    ) from error
                (folder / ".complete").touch()
        return folder


@dataclass(frozen=True)
class Program:
    """One on `PATH` is used if it is new enough; otherwise conda-forge's."""

    title: str
    command: str
    package: str
    version_flag: str | None
    """None for a program that is never taken from `PATH`."""
    version_pattern: str
    oldest_major: int
    folder: str = "bin"

    def find(self, cache_dir: Path) -> Path | None:
        if (on_path := shutil.which(self.command)) and self._new_enough(on_path):
            return Path(on_path)
        folder = self._download.find(cache_dir)
        return folder and folder / self.folder / self.command

    def fetch(self, cache_dir: Path) -> Path:
        """The executable, installed first if need be."""
        return self.find(cache_dir) or self._download.fetch(cache_dir) / self.folder / self.command

    @property
    def _download(self) -> Download:
        return Download(self.title, self.command, lambda folder: install_conda([self.package], folder))

    def _new_enough(self, executable: str) -> bool:
        if self.version_flag is None:
            return False
        reply = subprocess.run(
            [executable, self.version_flag], capture_output=True, text=True, errors="replace"
        )
        major = re.search(self.version_pattern, reply.stdout + reply.stderr)
        return major is not None and int(major[1]) >= self.oldest_major


def install_conda(packages: Sequence[str], prefix: Path) -> None:
    """Install packages from conda-forge, with no need for root or conda."""
    run_tool([sys.executable, "-P", Path(__file__).with_name("conda_install.py"), prefix, *packages])


def run_tool(
    command: Sequence[str | Path], environment: Mapping[str, str] | None = None, folder: Path | None = None
) -> None:
    """Run a set-up step; a failure raises `ServiceError` with its first line about an error."""
    reply = subprocess.run(
        command,
        env={**os.environ, **(environment or {})},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if reply.returncode:
        raise ServiceError(f"{Path(command[0]).name}: {telling_line(reply.stderr + reply.stdout)}")
