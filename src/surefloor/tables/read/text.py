"""A text file in any encoding, gzipped or not, as blocks of whole UTF-8 lines."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from itertools import chain, islice

from surefloor.errors import InputError
from surefloor.tables import limits
from surefloor.tables.source import Source, explained

GZIP_START = b"\x1f\x8b"

_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "UTF-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16",
    (codecs.BOM_UTF8,): "UTF-8",
}
_LINE_END = re.compile(rb"\r\n?|\n")
_SUGGESTED = ["cp1252", "cp1251", "shift_jis", "gbk"]
# An accent in UTF-8, whole words of another script, or a byte that Windows-1252 leaves unused.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\x80-\xff]{5}|[\x81\x8d\x8f\x90\x9d]")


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

    problem = f"{source.name} is damaged or unfinished, or in another encoding"
    with explained(problem, "copy it again, or check --encoding"), source.path.open("rb") as file:
        binary = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_START) else file
        encoding = source.options.encoding or _declared_encoding(source, binary.read(1024))
        binary.seek(0)
        # Bytes that do not fit come through as surrogates, so that their line can be named.
        stream = io.TextIOWrapper(binary, encoding or "utf-8", "surrogateescape", newline="")
        all(stream.readline(limits.MAX_ROW_BYTES) for _ in range(skipped))
        blocks, western = 0, False
        longest_end = limits.MAX_ROW_BYTES if whole_lines else 0
        while text := stream.read(size) + (end := stream.readline(longest_end)):
            if binary.tell() > max(limits.GZIP_ALLOWANCE, limits.MAX_GZIP_RATIO * file.tell()):
                raise InputError(
                    f"{source.name} unpacks to over {limits.MAX_GZIP_RATIO} times its size, "
                    "which is the limit; if that is expected, unpack it first"
                )
            if len(end) == limits.MAX_ROW_BYTES:
                raise limits.row_too_long(line_after(text.removesuffix(end)))
            # The first line that is not ASCII settles the encoding, however late it comes.
            if not encoding and not text.isascii():
                western = bool(re.match(r"[\x00-\x7f]*+[^\r\n]*[\udc80-\udcff]", text))
                encoding = "UTF-8 or Windows-1252 throughout" if western else "UTF-8"
            try:
                block = (_from_western(source, text) if western else text).encode()
            except UnicodeEncodeError as error:
                place = line_after(error.object[: error.start])
                raise _undecodable(place, error.object[error.start :], encoding) from None
            if whole_lines:
                # The last line may be followed by the end-of-file mark of DOS, or lack its end.
                block = block.rstrip(b"\x1a")
                if block and not block.endswith((b"\r", b"\n")):
                    block += b"\n"
            done = file.tell() / source.path.stat().st_size
            yield block if blocks or skipped else block.removeprefix(codecs.BOM_UTF8), done
            blocks += 1


def _declared_encoding(source: Source, start: bytes) -> str | None:
    """What a byte order mark says, or UTF-16 if every other byte tends to be zero."""
    found = next((name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
    even, odd = start[::2].count(0), start[1::2].count(0)
    if found is None and abs(even - odd) > len(start) / 4:
        found = "UTF-16-LE" if odd > even else "UTF-16-BE"
    if found not in (None, "UTF-8"):
        source.note(f"read as {found} (--encoding overrides)")
    return found


def _from_western(source: Source, text: str) -> str:
    """Read the same bytes as Windows-1252, up to the first that are not Western text."""
    source.note("read as Windows-1252 (--encoding overrides)")
    data = text.encode(errors="surrogateescape")
    end = odd.start() if (odd := _NOT_WESTERN.search(data)) else len(data)
    return data[:end].decode("cp1252") + data[end:].decode("ascii", "surrogateescape")


def _undecodable(place: str, rest: str, expected: str | None) -> InputError:
    from charset_normalizer import from_bytes

    # Only a suggestion: left to decide, it takes short UTF-8 such as "°,µ" for something else.
    data = rest[: limits.SAMPLE_BYTES].encode(errors="surrogateescape")
    guess = from_bytes(data[: data.rfind(b"\n") + 1] or data, cp_isolation=_SUGGESTED).best()
    return InputError(
        f"{place} has the bytes {data[:8]!r}, so the file is not {expected}; pass its encoding, "
        f"such as --encoding {guess.encoding if guess else 'cp1252'}, or save it as UTF-8"
    )
