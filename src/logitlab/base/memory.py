"""Keeping rows beyond LOGITLAB_MEMORY in temporary files, as arrays like any others.

The files have no name, so the system removes them however the process ends.
"""

import mmap
import os
import re
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from .errors import LogitlabError

_SMALL = 1 << 16  # bytes, that are not worth asking about
_FILE_BYTES = 1 << 26  # at least; arrays share a file, since each file takes a descriptor
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_lock = threading.Lock()
_files: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()  # that arrays still lie in


@cache
def total_memory() -> int:
    """The machine's, or less under a container's limit or one on the address space."""
    import psutil

    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there may be no such file, or it says "max"
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)


def budget() -> float:
    if not (typed := os.environ.get("LOGITLAB_MEMORY")):
        return total_memory() / 3
    if not (size := re.fullmatch(r"\s*(\d+\.?\d*)\s*([KMGT])I?B?\s*", typed.upper())):
        raise LogitlabError(f"LOGITLAB_MEMORY={typed} is not a size. Write one such as 2G or 500M.")
    return float(size[1]) * 1024 ** (1 + "KMGT".index(size[2]))


def must_spill(size: int) -> bool:
    """Half of the budget is left for work. Once some rows are on disk, the rest follow."""
    if size < _SMALL:
        return False
    import psutil

    used = psutil.Process().memory_info()
    return bool(_files) or used.rss - getattr(used, "shared", 0) + size > budget() / 2


def empty(shape: int | tuple[int, ...], dtype: DTypeLike = float) -> NDArray[Any]:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return _on_disk(size).view(dtype).reshape(shape) if must_spill(size) else np.empty(shape, dtype)


def kept(array: NDArray[Any]) -> NDArray[Any]:
    """The array, or its copy on disk."""
    if not must_spill(array.nbytes):
        return array
    copy = _on_disk(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[...] = array
    release_unused()
    return copy


def release_unused() -> None:
    """Arrow's allocator and the system's both hold on to what has been freed."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def kept_table(table: pa.Table) -> pa.Table:
    if not must_spill(table.nbytes):
        return table

    def write(sink: Any) -> Any:
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return sink

    buffer = pa.py_buffer(_on_disk(write(pa.MockOutputStream()).size()))
    write(pa.FixedSizeBufferWriter(buffer))
    return pa.ipc.open_stream(buffer).read_all()


def _on_disk(size: int) -> NDArray[np.uint8]:
    """A file's position marks how much of it is taken."""
    padded = size + -size % 64
    with _lock:
        file = next((f for f in _files if len(f) - f.tell() >= padded), None)
        file = _new_file(max(padded, _FILE_BYTES)) if file is None else file
        _files.add(file)
        start = file.tell()
        file.seek(start + padded)
    return np.frombuffer(file, np.uint8, size, start)


def _new_file(size: int) -> mmap.mmap:
    try:
        with tempfile.TemporaryFile() as file:
            # Space is claimed now, since a full disk would otherwise kill the process on a write.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            file.truncate(size)
            return mmap.mmap(file.fileno(), size)
    except OSError as error:
        raise LogitlabError(
            f"The rows do not fit in {budget() / 2**30:.2g} GB of memory, and a further "
            f"{size / 2**30:.2g} GB cannot be kept in {tempfile.gettempdir()}: {error.strerror}. "
            "Free some space, set TMPDIR to another disk, or raise LOGITLAB_MEMORY."
        ) from None
