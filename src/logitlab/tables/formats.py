"""Which reader a file needs, told by how it starts. Anything else is delimited text."""

import bz2
import gzip
import lzma
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from ..base import limits
from ..base.errors import LogitlabError, first_line
from ..base.wording import counted, listing
from .cells import Cells, Reading
from .filler import without_filler
from .typed_files import (
    read_arff,
    read_feather,
    read_json,
    read_parquet,
    read_parquet_folder,
    read_statistical,
)

type Reader = Callable[[Path, Reading], Iterator[Cells]]


def read_any_format(
    path: Path, reading: Reading, name: str, packed: bool = False
) -> Iterator[Cells]:
    """`name` is what the user calls the file, and `packed` says that it came out of an archive."""
    kind, reader = _format_of(path)
    try:
        if reader is _read_packed and packed:
            raise LogitlabError(f"{name} holds another archive. Unpack it first.")
        yield from reader(path, reading)
    except LogitlabError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        of_text = reader is _read_text and isinstance(error, UnicodeError | LookupError)
        advice = f" Set {reading.flag}encoding." if of_text else ""
        raise LogitlabError(f"Cannot read {name} as {kind}: {first_line(error)}{advice}") from None


def _format_of(path: Path) -> tuple[str, Reader]:
    if path.is_dir():
        return "a folder of Parquet files", read_parquet_folder
    try:
        with path.open("rb") as file:
            head = file.read(1 << 16).removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise LogitlabError(f"Cannot read {path.name}: {error.strerror}.") from None
    if head.startswith(b"PK\x03\x04") and _is_workbook(path):
        return "a workbook", _read_workbook
    found = (entry[1:] for entry in _FORMATS if re.match(entry[0], head))
    return next(found, ("text", _read_text))


def _is_workbook(path: Path) -> bool:
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())
    return False


def _read_text(path: Path, reading: Reading) -> Iterator[Cells]:
    from .delimited import read_delimited

    return without_filler(read_delimited(path, reading))


def _read_workbook(path: Path, reading: Reading) -> Iterator[Cells]:
    from .workbook import read_workbook

    return without_filler(iter([read_workbook(path, reading)]))


def _read_packed(path: Path, reading: Reading) -> Iterator[Cells]:
    with path.open("rb") as raw, tempfile.TemporaryDirectory() as folder:
        opener = _OPENERS[raw.read(2)]
        raw.seek(0)
        unpacked = Path(folder, path.stem)
        with opener(raw) as stream, unpacked.open("wb") as file:
            while block := stream.read(1 << 22):
                limits.check_unpacking(min(raw.tell(), path.stat().st_size), file.tell())
                file.write(block)
        yield from read_any_format(unpacked, reading, path.name, packed=True)


def _only_member(raw: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(raw)
    names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", n)]
    if len(names) != 1:
        raise LogitlabError(
            f"The archive holds {counted(len(names), 'file')}: {listing(names) or 'nothing'}. "
            "Unpack it, and name the table."
        )
    return archive.open(names[0])


_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    b"PK": _only_member,
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
_FORMATS: tuple[tuple[bytes, str, Reader], ...] = (
    (rb"PAR1[^\t-\r -~]", "Parquet", read_parquet),
    (rb"(ARROW1|FEA1)\0", "Feather", read_feather),
    (rb"\xd0\xcf\x11\xe0", "a workbook", _read_workbook),
    (rb"PK\x03\x04|\x1f\x8b|BZh\d1AY|\xfd7zXZ", "an archive", _read_packed),
    (rb"\$FL[23]", "SPSS", partial(read_statistical, "sav")),
    (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", "Stata", partial(read_statistical, "dta")),
    (rb"\0{12}\xc2\xea\x81\x60", "SAS", partial(read_statistical, "sas7bdat")),
    (rb"HEADER RECORD\*{7}", "SAS transport", partial(read_statistical, "xport")),
    (
        rb'\s*\{ *"([^\n]*\}\s*\n\s*\{|[^{\[\n]*(\}\s*)?\Z)',
        "JSON lines",
        partial(read_json, lines=True),
    ),
    (rb'\s*(\[\s*[\[{]|\{\s*")', "JSON", read_json),
    (rb"(?i)(\s*%[^\n]*\n)*\s*@relation", "ARFF", read_arff),
)
