"""References to files in folders and zips. Nothing is ever unpacked to disk."""

import io
import os
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from msgspec import Struct

from rlgrade.intake import limits
from rlgrade.intake.limits import MB, Unreadable

NOTEBOOK = re.compile(r"\.ipynb(\.json|\.txt)?$", re.IGNORECASE)  # browsers add the second suffix
SCRIPT = re.compile(r"\.py$", re.IGNORECASE)
ZIP = re.compile(r"\.zip$", re.IGNORECASE)
GRADABLE = re.compile("|".join(kind.pattern for kind in (NOTEBOOK, SCRIPT, ZIP)), re.IGNORECASE)
CLUTTER = re.compile(
    r"(?:^|/)(?:\.(?!\.?(?:/|$))"
    r"|(?:__MACOSX|__pycache__|node_modules|site-packages|rlgrade-kit[^/]*)/"
    r"|(?:Thumbs\.db|desktop\.ini|rlgrade-kit[^/]*\.zip|[^/]*\.whl)$)",
    re.IGNORECASE,
)
ENVIRONMENT = re.compile(r"(.*/|)(?:pyvenv\.cfg|conda-meta/history)")
# Only these parts are dropped, because some students make their own folder the environment.
ENVIRONMENT_PART = re.compile(
    r"(?<![^/])(?:(?:bin|conda-meta|etc|include|lib|lib64|library|man|scripts|share|ssl)(?:/|$)"
    r"|(?:pyvenv\.cfg|CACHEDIR\.TAG)$)",
    re.IGNORECASE,
)
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, OverflowError)
LONGEST_PATH = 700
LINK = "is a link or a special file, which is never followed"


class File(Struct, frozen=True):
    name: str  # its path within the class or the submission, with forward slashes
    label: str  # its path as it stood in the folder or zip
    source: str | bytes  # the file or its zip on disk; or a zip that was itself read from a zip
    size: int = 0
    member: zipfile.ZipInfo | None = None
    fault: str = ""  # why it must not be opened

    def read(self) -> bytes:
        if self.fault:
            raise Unreadable(f"{self.name} {self.fault}.")
        if self.size > limits.FILE_BYTES:
            raise Unreadable(f"{self.name} is larger than {limits.FILE_BYTES // MB} MB.")
        try:
            with _open(self.source) as stream:
                content = _unzipped(stream, self.member) if self.member else stream
                data = content.read(self.size + 1)  # bounded, whatever a zip really expands to
        except OSError as error:
            raise Unreadable(f"{self.name} cannot be read: {error.strerror}.") from None
        except ZIP_ERRORS:
            raise Unreadable(f"{self.name} is damaged in its zip.") from None
        if len(data) != self.size:
            raise Unreadable(f"{self.name} is cut off, or changed while it was being read.")
        return data


def _open(source: str | bytes) -> IO[bytes]:
    return io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb")


def _unzipped(archive: IO[bytes], member: zipfile.ZipInfo) -> zipfile.ZipExtFile:
    """Open a member without `ZipFile`, which would parse the whole directory again."""
    archive.seek(member.header_offset)
    signature, name_length, extra_length = struct.unpack("<4s22xHH", archive.read(30))
    if signature != b"PK\x03\x04":
        raise zipfile.BadZipFile
    archive.seek(name_length + extra_length, os.SEEK_CUR)
    return zipfile.ZipExtFile(archive, "r", member)


def on_disk(path: str, name: str) -> File:
    name = re.sub("[\ud800-\udfff]", "\ufffd", name)
    try:
        status = os.lstat(path)
    except OSError as error:
        return File(name, name, path, fault=f"cannot be read: {error.strerror}")
    fault = _path_fault(name) if stat.S_ISREG(status.st_mode) else LINK
    return File(name, name, path, status.st_size, fault=fault)


def in_folder(root: Path, exclude: Iterable[Path] = ()) -> list[File]:
    """List the files below a folder. An empty sub-folder is listed too, with a fault."""
    excluded = {str(path.resolve()) for path in exclude}
    files, pending = [], [(str(root.resolve()), "")]
    while pending:
        folder, prefix = pending.pop()
        try:
            items, fault = list(os.scandir(folder)), "is an empty folder"
        except OSError as error:
            items, fault = [], f"cannot be read: {error.strerror}"
        if not items and (prefix.count("/") == 1 or "cannot" in fault):
            shown = on_disk(folder, prefix or f"{root.name}/").name
            files.append(File(shown, shown, folder, fault=fault))
        for item in items:
            if item.path in excluded:
                continue
            if not item.is_dir(follow_symlinks=False):
                files.append(on_disk(item.path, prefix + item.name))
            elif not CLUTTER.search(f"{item.name}/"):
                pending.append((item.path, f"{prefix}{item.name}/"))
    return tidy(files)


def in_zip(source: str | bytes, name: str) -> list[File]:
    try:
        with _open(source) as stream, zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
    except (*ZIP_ERRORS, OSError, NotImplementedError):
        raise Unreadable(f"{name} is not a zip that can be read; it may be cut off.") from None
    files = (_zipped(source, member) for member in members)
    return tidy([file for file in files if not file.name.endswith("/")])


def _zipped(source: str | bytes, member: zipfile.ZipInfo) -> File:
    name = member.filename[: LONGEST_PATH + 1]
    if not member.flag_bits & 0x800:
        with suppress(UnicodeError):  # macOS and Info-ZIP write UTF-8 without saying so
            name = name.encode("cp437").decode("utf-8")
    name = re.sub(r"(?<![^/])(\./)+", "", re.sub(r"[\\/]+", "/", name))
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
        fault = LINK
    elif member.flag_bits & 0x1:
        fault = "is encrypted; zip it without a password"
    elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # Python cannot bound the memory that the other methods take.
        fault = "is compressed in an unusual way; zip it with the standard method, Deflate"
    else:
        fault = ""
    return File(name, name, source, member.file_size, member, _path_fault(name) or fault)


def is_unsafe(name: str) -> bool:
    """Whether the path could leave its folder, or fail to be written, on some system."""
    return (
        bool(re.search(r"(?:^|[/\\])(?:\.{0,2}(?:[/\\]|$)|[A-Za-z]:)|[\0-\x1f]", name))
        or len(name.encode()) > LONGEST_PATH
        or any(len(part.encode()) > 255 for part in name.split("/"))
    )


def _path_fault(name: str) -> str:
    return "has an unsafe path" if is_unsafe(name) else ""


def tidy(files: list[File]) -> list[File]:
    """Sort the files, and drop what systems, editors and installers leave behind."""
    environments = {found[1] for file in files if (found := ENVIRONMENT.fullmatch(file.name))}

    def installed(name: str) -> bool:
        return any(name[: part.start()] in environments for part in ENVIRONMENT_PART.finditer(name))

    kept = [file for file in files if not CLUTTER.search(file.name) and not installed(file.name)]
    return sorted(kept, key=lambda file: file.name)
