"""Finding, naming and writing files."""

import os
import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from skysweep.core.errors import InputError

PARTIAL_PREFIX = ".partial-"
"""Begins the name of a file that is still being written. A process that is killed can leave one behind."""

_MAX_STEM_LENGTH = 100


def find_files(
    paths: Iterable[Path], suffixes: Collection[str] | None, on_error: Callable[[InputError], None]
) -> Iterator[Path]:
    """Each file named, and those with one of `suffixes`, or all, under each folder named, once each."""
    seen: set[Path] = set()
    for path in paths:
        found = [path]
        if path.is_dir():
            found = sorted(_walk(path, on_error))
            found = [file for file in found if suffixes is None or file.suffix.lower() in suffixes]
            if not found and suffixes:
                on_error(InputError(f"{path}: the folder holds no {', '.join(sorted(suffixes))} file"))
        for file in found:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file


def _walk(top: Path, on_error: Callable[[InputError], None]) -> Iterator[Path]:
    """Hidden files are passed over: macOS leaves a `._` twin of every file on a memory card."""

    def report(error: OSError) -> None:
        on_error(InputError(f"{error.filename}: {error.strerror}"))

    visited = {top.resolve()}
    for folder, folders, files in os.walk(top, onerror=report, followlinks=True):
        targets = {Path(folder, name).resolve(): name for name in sorted(folders) if name[0] != "."}
        folders[:] = [name for target, name in targets.items() if target not in visited]
        visited.update(targets)
        yield from (Path(folder, name) for name in files if name[0] != ".")


def printable(text: str) -> str:
    """`text` with `_` for control characters, and for bytes of a file name that are not UTF-8."""
    return "".join(character if character.isprintable() else "_" for character in text)


def unique_stems(paths: Sequence[Path]) -> list[str]:
    """A name for each file: its stem, numbered where several memory cards hold a `DJI_0001`."""
    stems = [printable(path.stem)[:_MAX_STEM_LENGTH].strip() or "_" for path in paths]
    counts = Counter(stem.casefold() for stem in stems)
    taken, names = set(counts), []
    for stem in stems:
        name, number = stem, 0
        while counts[stem.casefold()] > 1 and name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


def require_content(path: Path) -> None:
    """Raise `InputError` unless `path` is a file with something in it."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_file():
        raise InputError(f"{path}: not a file")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty")


@contextmanager
def replacing(path: Path, private: bool = True, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole, so that no reader ever sees half of it.

    Args:
        private: Only its owner can read it.
        durable: Wait until it is on disk. Without this it is much faster, but a power cut may lose it.
    """
    partial, mode = path.with_name(PARTIAL_PREFIX + secrets.token_hex(8)), 0o600 if private else 0o666
    try:
        with open(partial, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    if durable:  # The new name is only safe once the folder is on disk too.
        parent = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(parent)
        finally:
            os.close(parent)


def write_private(path: Path, text: str) -> None:
    """Write a file that only its owner can read, whole or not at all."""
    with replacing(path, durable=False) as file:
        file.write(text.encode())
