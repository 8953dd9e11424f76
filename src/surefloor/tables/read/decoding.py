"""A text file in any encoding, gzipped or not, as blocks of whole UTF-8 lines."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import chain, pairwise

from surefloor.errors import InputError
from surefloor.tables import limits
from surefloor.tables.source import Source, first_line

GZIP_START = b"\x1f\x8b"

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_ASCII = re.compile(rb"[\x80-\xff][^\r\n]*")
# An accent in UTF-8, or whole words of another script: Western text has neither.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\x80-\xff]{5}")


def count_lines(block: bytes) -> int:
    feeds = block.count(b"\n")
    return feeds + block.count(b"\r") - block.count(b"\r\n") if b"\r" in block else feeds


def text_blocks(source: Source, size: int) -> Iterator[tuple[bytes, float]]:
    """Yield about `size` bytes that end with a line end, and the share of the file read."""
    encoding = source.options.encoding or _wide_encoding(source)
    chunks = _unpacked(source, size)
    if encoding:
        blocks = _whole_lines(source, _recoded(source, chunks, encoding))
    else:
        blocks = _utf8_or_western(source, _whole_lines(source, chunks))
    for index, (block, done) in enumerate(blocks):
        yield block if index else block.removeprefix(codecs.BOM_UTF8), done


def _unpacked(source: Source, size: int) -> Iterator[tuple[bytes, float]]:
    try:
        with source.path.open("rb") as file:
            packed, total = max(source.path.stat().st_size, 1), 0
            zipped = file.peek(2).startswith(GZIP_START)
            stream = gzip.GzipFile(fileobj=file) if zipped else file
            while chunk := stream.read(size):
                total += len(chunk)
                if total > max(limits.GZIP_ALLOWANCE, limits.MAX_GZIP_RATIO * file.tell()):
                    raise InputError(
                        f"{source.name} unpacks to over {limits.MAX_GZIP_RATIO} times its size, "
                        "which is the limit; if that is expected, unpack it first"
                    )
                yield chunk, file.tell() / packed
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(
            f"{source.name} is a damaged or unfinished gzip file ({first_line(error)}); "
            "copy or export it again"
        ) from error
    except OSError as error:
        raise InputError(f"cannot read {source.name}: {error.strerror or error}") from error


def _wide_encoding(source: Source) -> str | None:
    """UTF-16 or UTF-32 if the first bytes show it, or UTF-8 if they declare it."""
    start, _ = next(_unpacked(source, 1024), (b"", 1.0))
    found = next((name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
    even, odd = start[::2].count(0), start[1::2].count(0)
    if found is None and max(even, odd) > len(start) / 4 + min(even, odd):
        found = "utf-16-le" if odd > even else "utf-16-be"
    if found not in (None, "utf-8"):
        source.note(f"read as {str(found).upper()} (--encoding overrides)")
    return found


def _recoded(
    source: Source, chunks: Iterator[tuple[bytes, float]], encoding: str
) -> Iterator[tuple[bytes, float]]:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for chunk, done in chunks:
            block = decoder.decode(chunk).encode()
            line += block.count(b"\n") or block.count(b"\r")
            yield block, done
        yield decoder.decode(b"", final=True).encode(), 1.0
    except UnicodeDecodeError as error:
        line += error.object[: error.start].count(b"\n")
        raise _undecodable(source, line, error.object[error.start :], encoding) from None
    except UnicodeError:
        raise _undecodable(source, line, b"", encoding) from None


def _whole_lines(
    source: Source, chunks: Iterator[tuple[bytes, float]]
) -> Iterator[tuple[bytes, float]]:
    rest, passed = b"", 0
    filled = (item for item in chunks if item[0])
    for (chunk, done), (following, _) in pairwise(chain(filled, [(b"", 1.0)])):
        if not following:
            # The last line may lack its end, or be followed by the end-of-file mark of DOS.
            if block := (rest + chunk).rstrip(b"\x1a"):
                yield block if block.endswith(b"\n") else block + b"\n", 1.0
            return
        # A last CR may be half of a CRLF.
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1
        if len(rest) + (0 if end else len(chunk)) > limits.MAX_ROW_BYTES:
            raise limits.row_too_long(source.where(_line_at(source, passed)))
        if end:
            block = b"".join((rest, memoryview(chunk)[:end]))
            rest, passed = b"", passed + len(block)
            yield block, done
        rest += chunk[end:]


def _utf8_or_western(
    source: Source, blocks: Iterator[tuple[bytes, float]]
) -> Iterator[tuple[bytes, float]]:
    """The first line that is not ASCII settles the encoding, however late it comes."""
    encoding, passed = None, 0
    for block, done in blocks:
        length = len(block)
        if not block.isascii():
            if encoding is None and (first := _NOT_ASCII.search(block)):
                encoding = "utf-8" if _is_utf8(first[0]) else "cp1252"
            try:
                text = block.decode(encoding or "ascii")
                if encoding == "cp1252":
                    if odd := _NOT_WESTERN.search(block):
                        raise UnicodeDecodeError(encoding, block, odd.start(), odd.end(), "")
                    source.note("read as Windows-1252 (--encoding overrides)")
                    block = text.encode()
            except UnicodeDecodeError as error:
                line = _line_at(source, passed + error.start)
                expected = "UTF-8" if encoding == "utf-8" else "UTF-8 or Windows-1252 throughout"
                raise _undecodable(source, line, block[error.start :], expected) from None
        passed += length
        yield block, done


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def _line_at(source: Source, offset: int) -> int:
    """Counts lines again, so that reading a good file never has to."""
    line, last = 1, b""
    for chunk, _ in _unpacked(source, limits.BLOCK_BYTES):
        line += count_lines(last + chunk[:offset]) - count_lines(last)
        offset, last = offset - len(chunk), chunk[-1:]
        if offset <= 0:
            break
    return line


def _undecodable(source: Source, line: int, data: bytes, expected: str) -> InputError:
    return InputError(
        f"{source.where(line)} has the bytes {data[:8]!r}, so the file is not {expected}; pass "
        "its encoding, such as --encoding cp1252, cp1251, shift_jis or gbk, or save it as UTF-8"
    )
