"""Files as tables. A file's first bytes, not its name, say what format it has."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, NamedTuple, cast

from symlab.errors import InputError
from symlab.tables.reading import limits
from symlab.tables.reading.choice import ChoiceNeeded, choose, record_choice
from symlab.tables.reading.formats.arrays import read_fits, read_hdf5, read_npy, read_npz
from symlab.tables.reading.formats.hepdata import is_hepdata, read_hepdata
from symlab.tables.reading.formats.parquet import read_parquet
from symlab.tables.reading.formats.root import read_root
from symlab.tables.reading.formats.text import CHUNK, read_text
from symlab.tables.reading.formats.workbook import read_workbook
from symlab.tables.request import Reading
from symlab.tables.table import Table

MAX_NESTING = 2
_NOT_A_TABLE = re.compile(
    r"(.*/)?(__MACOSX/.*|\..*|readme.*|licen[cs]e.*|thumbs\.db|.*\.(md|pdf|json|png|jpe?g|html?|py|ipynb|ini))",
    re.IGNORECASE,
)
# By their first bytes, the formats whose readers jump about in the file.
_READERS = {
    b"PAR1\x15": read_parquet,
    b"root\x00": read_root,
    b"\x89HDF": read_hdf5,
    b"\x93NUMPY": read_npy,
    b"SIMPLE  =": read_fits,
}
_ADVICE = {
    b"\xd0\xcf\x11\xe0": "this is an old or password-protected Excel file. Save it as xlsx or CSV.",
    b"%PDF": "this is a PDF, not a table.",
}


class Upload(NamedTuple):
    """A file that is held in memory."""

    name: str
    content: bytes


def read_file(file: Path | Upload, reading: Reading) -> Table:
    """Return the table in a file, with every row in its place."""
    try:
        if reading.skip is not None and not 0 <= reading.skip <= limits.MAX_SKIP:
            raise InputError(f"the lines to skip must number from 0 to {limits.MAX_SKIP:,}.")
        with _open(file) as stream:
            limits.check_bytes("the file", stream.seek(0, io.SEEK_END))
            return _read(file.name, stream, reading, nesting=0)
    except InputError as error:
        error.args = (f"{file.name or file}: {error}",)
        raise
    except (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile, NotImplementedError) as error:
        raise InputError(f"{file.name}: the archive is damaged or truncated. Copy it again.") from error
    except UnicodeError as error:
        raise InputError(f"{file.name}: the text is not in the encoding {reading.encoding}.") from error
    except FileNotFoundError as error:
        raise InputError(
            f'There is no file "{file}", nor a built-in table of that name (supercdms, simulated, E1 … E13).'
        ) from error
    except OSError as error:
        raise InputError(f'"{file.name}" cannot be read: {error.strerror or error}.') from error
    except MemoryError as error:
        raise InputError(f"{file.name}: there is not enough memory for this table.") from error


def _open(file: Path | Upload) -> IO[bytes]:
    if isinstance(file, Upload):
        return io.BytesIO(file.content)
    if file.is_dir():
        raise InputError("this is a folder. Name the files in it.")
    if not file.is_fifo():
        return file.open("rb")
    with file.open("rb") as pipe:
        content = io.BytesIO()
        while block := pipe.read(CHUNK):
            limits.check_bytes("the input", content.tell() + len(block))
            content.write(block)
    return content


def _read(name: str, stream: IO[bytes], reading: Reading, nesting: int) -> Table:
    stream.seek(0)
    start = stream.read(2**16 + 8)
    stream.seek(0)
    # HDF5 lets a file begin with a block of the user's own, whose size is a power of two.
    head = next((start[2**k :] for k in range(9, 17) if start[2**k :].startswith(b"\x89HDF\r\n")), start)[
        :512
    ]
    head = start[:512] if start.startswith((b"PK", b"\x1f\x8b")) else head
    is_zip, is_gzip = head.startswith((b"PK\x03\x04", b"PK\x05\x06")), head.startswith(b"\x1f\x8b")
    reader = next((reader for sign, reader in _READERS.items() if head.startswith(sign)), None)
    if nesting > MAX_NESTING:
        raise InputError("archives are nested too deeply in it. Unpack it first.")
    if is_gzip:
        return _read(name, cast(IO[bytes], gzip.GzipFile(fileobj=stream)), reading, nesting + 1)
    if nesting and (is_zip or reader):
        stream = _unpacked(stream)
    if is_zip:
        return _read_zip(name, stream, reading, nesting)
    if reader:
        return reader(name, stream, reading)
    if head[257:262] == b"ustar":
        raise InputError("this is a tar archive. Unpack it first.")
    if head[:4] in _ADVICE:
        raise InputError(_ADVICE[head[:4]])
    return (read_hepdata if is_hepdata(head) else read_text)(name, stream, reading)


def _unpacked(stream: IO[bytes]) -> IO[bytes]:
    """Return in memory a packed file whose reader jumps about in it. Its size is measured first."""
    while stream.read(CHUNK):
        limits.check_bytes("the file", stream.tell(), unpacked=True)
    stream.seek(0)
    return io.BytesIO(stream.read())


def _read_zip(name: str, stream: IO[bytes], reading: Reading, nesting: int) -> Table:
    archive = zipfile.ZipFile(stream)
    for part in archive.infolist():
        if part.header_offset < 0:
            raise zipfile.BadZipFile
        # Only with deflate does zipfile unpack in pieces of a bounded size.
        if part.flag_bits & 1 or part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("the zip has a password or an unusual compression. Unpack it first.")
    if "xl/workbook.xml" in archive.namelist():
        return read_workbook(name, stream, reading)
    if "content.xml" in archive.namelist():
        raise InputError("OpenDocument files cannot be read. Save the sheet as xlsx or CSV.")
    sizes = {part.filename: part.file_size for part in archive.infolist() if not part.is_dir()}
    if sizes and all(member.endswith(".npy") for member in sizes):
        limits.check_bytes("the file", sum(sizes.values()), unpacked=True)
        return read_npz(name, stream, reading)
    members = [member for member in sizes if not _NOT_A_TABLE.fullmatch(member)]
    try:
        member = choose("member", reading.member, members, holds=list(sizes))
    except ChoiceNeeded as choice:
        choice.sizes = sizes
        raise
    limits.check_bytes("the zip", sizes[member], unpacked=True)
    table = _read(name, archive.open(member), reading, nesting + 1)
    return record_choice(table, "member", member, members, reading.member is not None)
