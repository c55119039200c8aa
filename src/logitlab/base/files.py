"""Writing files."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import LogitlabError
from .types import Files


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path; the draft takes the place of `path` only if the block succeeds."""
    path = path.expanduser().resolve()
    if not path.parent.is_dir():
        raise LogitlabError(f"Cannot write {path.name}: there is no folder {path.parent}.")
    if path.exists() and not path.is_file():
        raise LogitlabError(f"Cannot write {path}: it is not a plain file.")
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield draft
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except OSError as error:
        raise LogitlabError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if draft.exists():
            draft.unlink()


def write_files(folder: Path, files: Files) -> None:
    for within in {(folder / name).parent for name in files}:
        within.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
