"""What the user says about a file, in place of a guess."""

from dataclasses import dataclass

from surefloor.errors import InputError, listing

FORMATS = ("csv", "tsv", "parquet", "jsonl", "json", "xlsx", "npz")

_NAMED = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "point": ".",
    "dot": ".",
    "none": "",
}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the flag of the same name. None leaves it to a guess."""

    format: str | None = None
    sep: str | None = None
    encoding: str | None = None
    quote: str | None = None  # "" or "none": quotes are ordinary text
    decimal: str | None = None
    thousands: str | None = None  # "" or "none": digits are never grouped
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None  # a name, or a position counted from 1
    rows: str | None = None  # the path to a list or map whose items are the rows

    def for_unpacked(self) -> "ReadOptions":
        """The options that still apply once --rows has unpacked a file into JSON Lines."""
        return ReadOptions(
            format="jsonl",
            encoding="utf-8",
            rows=self.rows,
            decimal=self.decimal,
            thousands=self.thousands,
        )

    def __post_init__(self) -> None:
        for field in ("sep", "quote", "decimal", "thousands"):
            value = getattr(self, field)
            if value is not None:
                object.__setattr__(self, field, _NAMED.get(value.lower(), value))
        if self.format not in (None, *FORMATS):
            raise InputError(f"--format {self.format!r} is not one of {listing(FORMATS)}")
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '\r\n"'):
            raise InputError(f"--sep {self.sep!r} must be one character, 'tab' or 'space'")
        if self.quote not in (None, "", '"', "'") or (self.quote and self.quote == self.sep):
            raise InputError(
                f"--quote {self.quote!r} must be a double quote, a single quote or 'none', "
                "and differ from --sep"
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal {self.decimal!r} must be '.' or ','")
        if self.thousands not in (None, "", ".", ",", " ", "'", "_"):
            raise InputError(
                f"--thousands {self.thousands!r} must be ',', '.', an apostrophe, '_', 'space' "
                "or 'none'"
            )
        if self.decimal is not None and self.decimal == self.thousands:
            raise InputError(f"--decimal and --thousands are both {self.decimal!r}; change one")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(f"--skip-rows {self.skip_rows} must be 0 or more")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"--encoding {self.encoding!r} is not known; try utf-8, utf-16 or cp1252"
                ) from None
