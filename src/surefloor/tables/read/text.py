"""A text file in any encoding, gzipped or not, as blocks of whole UTF-8 lines."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, cast

from surefloor.errors import InputError
from surefloor.tables import limits
from surefloor.tables.source import Source, explained

GZIP_START = b"\x1f\x8b"

_ENCODINGS = (
    *("ascii", "cp1252", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)
_LINE_END = re.compile(rb"\r\n?|\n")
_TO_FIRST_ACCENT = re.compile(rb"[\x00-\x7f]*+[^\r\n]*")


def text_blocks(
    source: Source, size: int, skipped: int, whole_lines: bool = True
) -> Iterator[tuple[bytes, float]]:
    """Below `skipped` lines, yield about `size` characters and the share of the file read."""

    def line_after(text: str) -> str:
        # Reads the file again, so that a good file never has its lines counted.
        above = (
            block for block, _ in islice(text_blocks(source, size, skipped, whole_lines), blocks)
        )
        ends = sum(len(_LINE_END.findall(b)) for b in chain(above, [text.encode(errors="replace")]))
        return f"line {skipped + ends + 1} of {source.name}"

    source.encoding = encoding = source.encoding or _detect_encoding(source)
    with _opened(source) as (file, binary):
        # Bytes that do not fit come through as surrogates, so that their line can be named.
        stream = io.TextIOWrapper(binary, encoding, "surrogateescape", newline="")
        all(stream.readline(limits.MAX_ROW_BYTES) for _ in range(skipped))
        blocks = 0
        longest_end = limits.MAX_ROW_BYTES if whole_lines else 0
        while text := stream.read(size) + (end := stream.readline(longest_end)):
            _limit_unpacking(source, file, binary)
            if len(end) == limits.MAX_ROW_BYTES:
                raise limits.row_too_long(line_after(text.removesuffix(end)))
            try:
                block = text.encode()
            except UnicodeEncodeError as error:
                # Only the bytes that did not fit: those around them have been decoded.
                found = text[error.start : error.end][:8].encode(errors="surrogateescape")
                raise InputError(
                    f"{line_after(text[: error.start])} has the bytes {found!r}, which are not "
                    f"{encoding}; save the file as UTF-8, or name its encoding with --encoding"
                ) from None
            if whole_lines:
                # The last line may be followed by the end-of-file mark of DOS, or lack its end.
                block = block.rstrip(b"\x1a")
                if block and not block.endswith((b"\r", b"\n")):
                    block += b"\n"
            done = file.tell() / source.path.stat().st_size
            yield block if blocks or skipped else block.removeprefix(codecs.BOM_UTF8), done
            blocks += 1


def _detect_encoding(source: Source) -> str:
    """chardet sees the file's start and its first line that is not ASCII, however late that is."""
    sample = b""
    with _opened(source) as (file, binary):
        while block := binary.read(limits.SAMPLE_BYTES):
            _limit_unpacking(source, file, binary)
            if not block.isascii():
                block += binary.read(4)  # so that the accent is whole
                # Zero bytes are usual in UTF-16, where a line cannot be cut by its bytes.
                sample += block if b"\0" in block else _TO_FIRST_ACCENT.findall(block)[0]
                break
            sample = sample or block
    import chardet

    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS)
    name = found["encoding"] or "Windows-1252"  # None is for control codes, which a cell may hold
    if name.lower() in ("ascii", "utf-8", "utf-8-sig"):
        return "UTF-8"
    name = name.upper() if name.startswith("utf") else name
    source.note(f"read as {name}; if letters look wrong, name the encoding with --encoding")
    return name


@contextmanager
def _opened(source: Source) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file as it is on disk, and unpacked."""
    problem = f"{source.name} is damaged or unfinished, or in another encoding"
    with explained(problem, "copy it again, or check --encoding"), source.path.open("rb") as file:
        packed = file.peek(2).startswith(GZIP_START)
        yield file, cast(IO[bytes], gzip.GzipFile(fileobj=file)) if packed else file


def _limit_unpacking(source: Source, file: IO[bytes], unpacked: IO[bytes]) -> None:
    if unpacked.tell() > max(limits.GZIP_ALLOWANCE, limits.MAX_GZIP_RATIO * file.tell()):
        raise InputError(
            f"{source.name} unpacks to over {limits.MAX_GZIP_RATIO} times its size, which is the "
            "limit; if that is expected, unpack it first"
        )
