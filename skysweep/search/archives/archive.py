"""An operation as one file: a ZIP of a manifest and the store's keys."""

import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal

import msgpack
import psutil
from pydantic import BaseModel, TypeAdapter

from skysweep.core.errors import InputError
from skysweep.core.files import replacing
from skysweep.search.store.contents import KeyDump
from skysweep.search.store.keys import is_content
from skysweep.search.store.migrations import STORE_VERSION
from skysweep.search.store.operation import Operation
from skysweep.search.store.store import Store

FORMAT_VERSION = 1
SUFFIX = ".skysweep"

_MANIFEST, _RECORDS, _FOOTAGE = "manifest.json", "records.msgpack", "footage.msgpack"
_MAX_MANIFEST_BYTES = 64 * 2**10
_MAX_PART_BYTES = 512 * 2**20
_PART = TypeAdapter(KeyDump)
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    msgpack.UnpackException,
    EOFError,
    KeyError,
    ValueError,
    RuntimeError,
)


class _Versions(BaseModel):
    format: Literal["skysweep-operation"]
    version: int
    store_version: int


class Manifest(_Versions):
    written_at: datetime
    operation: Operation
    parts: int


def write_archive(store: Store, path: Path) -> None:
    """Write the operation to `path`, and read it back before it replaces anything."""
    with replacing(path) as file:
        pack_archive(store, file)
        check_archive(file)


def pack_archive(store: Store, file: IO[bytes]) -> None:
    operation, count = store.operation.current(), 0
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        footage = zipfile.ZipInfo(_FOOTAGE)  # It is compressed already, so it is stored as it is.
        for member, parts in (_RECORDS, store.contents.records()), (footage, store.contents.footage()):
            with archive.open(member, "w", force_zip64=True) as packed:
                for part in parts:
                    packed.write(msgpack.packb(part))
                    count += 1
        manifest = Manifest(
            format="skysweep-operation",
            version=FORMAT_VERSION,
            store_version=STORE_VERSION,
            written_at=datetime.now(UTC),
            operation=operation,
            parts=count,
        )
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))


def load_archive(store: Store, file: Path | IO[bytes]) -> Operation:
    """The operation comes back closed, so that drones now in the air add nothing to it unasked."""
    manifest = read_manifest(file)
    operation = manifest.operation.model_copy(update={"state": "closed"})
    _require_room(file)
    store.contents.restore(operation, read_parts(file), manifest.store_version)
    return operation


def read_manifest(file: Path | IO[bytes]) -> Manifest:
    """Raises `InputError` for a file that this version cannot read."""
    with _opened(file) as archive:
        with archive.open(_MANIFEST) as member:
            text = member.read(_MAX_MANIFEST_BYTES)
        found = _Versions.model_validate_json(text)
        if found.version != FORMAT_VERSION or not 1 <= found.store_version <= STORE_VERSION:
            raise InputError(
                f"the archive has format version {found.version}.{found.store_version}, and this Skysweep "
                f"reads {FORMAT_VERSION}.{STORE_VERSION}: upgrade Skysweep"
            )
        return Manifest.model_validate_json(text)


def _require_room(file: Path | IO[bytes]) -> None:
    """Refuse an archive that is too large, since Redis holds all of it in memory."""
    with _opened(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > psutil.virtual_memory().total / 2:
        raise InputError(f"the archive unpacks to {size >> 20} MiB, over half of this machine's memory")


def read_parts(file: Path | IO[bytes]) -> Iterator[KeyDump]:
    """Damage may show only at the end, so use nothing until then."""
    expected, count = read_manifest(file).parts, 0
    with _opened(file) as archive:
        for name in _RECORDS, _FOOTAGE:
            with archive.open(name) as member:
                for record in msgpack.Unpacker(member, max_buffer_size=_MAX_PART_BYTES):
                    if not is_content((part := _PART.validate_python(record)).key):
                        raise InputError("the archive holds a key that is no part of an operation")
                    count += 1
                    yield part
    if count != expected:
        raise InputError(f"the archive is damaged: it holds {count} of its {expected} parts")


def check_archive(file: IO[bytes]) -> None:
    """Raise `InputError` unless all of it can be read."""
    deque(read_parts(file), maxlen=0)


@contextmanager
def _opened(file: Path | IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (*_DAMAGE, OSError) as error:  # A damaged offset makes a seek fail.
        if isinstance(error, OSError) and error.filename:
            raise
        raise InputError("the file is not a Skysweep archive, or is damaged") from error
