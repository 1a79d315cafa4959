"""An operation as one file. docs/operations.md describes the format."""

import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, Literal

import msgpack
import psutil
from pydantic import BaseModel, TypeAdapter

from skysweep.core.errors import InputError
from skysweep.core.files import replacing
from skysweep.core.settings import Settings
from skysweep.search.archives.contents import KeyDump, is_content, read_footage, read_records
from skysweep.search.store import keys
from skysweep.search.store.operation import Operation, current_operation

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


def write_archive(redis: Any, settings: Settings, path: Path) -> None:
    """Write the operation to `path`, and read it back before it replaces anything."""
    with replacing(path) as file:
        pack_archive(redis, file)
        check_archive(file)


def pack_archive(redis: Any, file: IO[bytes]) -> None:
    operation, count = current_operation(redis), 0
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        footage = zipfile.ZipInfo(_FOOTAGE)  # Stored as it is, being compressed already.
        for member, parts in (_RECORDS, read_records(redis)), (footage, read_footage(redis)):
            with archive.open(member, "w", force_zip64=True) as packed:
                for part in parts:
                    packed.write(msgpack.packb(part))
                    count += 1
        manifest = Manifest(
            format="skysweep-operation",
            version=FORMAT_VERSION,
            store_version=keys.FORMAT_VERSION,
            written_at=datetime.now(UTC),
            operation=operation,
            parts=count,
        )
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))


def read_manifest(file: Path | IO[bytes]) -> Manifest:
    """Raises `InputError` for a file that this version cannot read."""
    with _opened(file) as archive:
        with archive.open(_MANIFEST) as member:
            text = member.read(_MAX_MANIFEST_BYTES)
        found = _Versions.model_validate_json(text)
        if (found.version, found.store_version) != (FORMAT_VERSION, keys.FORMAT_VERSION):
            raise InputError(
                f"the archive has format version {found.version}.{found.store_version}, and this Skysweep "
                f"reads {FORMAT_VERSION}.{keys.FORMAT_VERSION}: upgrade Skysweep"
            )
        return Manifest.model_validate_json(text)


def require_room(file: Path | IO[bytes]) -> None:
    """Redis holds all of it in memory."""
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
