"""The options of a build, and the limits on what it reads."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from fastgeo._errors import SourceError, suggest

MAX_ROW_BYTES = 2 << 20
MAX_JSON_BYTES = 256 << 20  # for a document, which is read whole; JSON lines are streamed
MAX_FIELDS = 2000
MAX_NESTING = 32
MAX_WRAPPERS = 4  # such as a gzip file in a tar in a zip
MAX_EXPANSION = 500
EXPANSION_ALLOWANCE = 256 << 20

Names = str | Sequence[str | int]
Progress = Callable[[int], object]

_PER_SOURCE = ("names", "address_columns", "family", "encoding", "delimiter", "sheet")


class Keywords(TypedDict, total=False):
    """What `Index.build` takes. A mapping gives each source, by file name, its own value."""

    raw: bool
    language: str
    fields: Names | None
    rename: Mapping[str, str]
    names: Names | Mapping[str, Names] | None
    address_columns: Names | Mapping[str, Names] | None
    family: int | str | Mapping[str, int | str] | None
    encoding: str | Mapping[str, str] | None
    delimiter: str | Mapping[str, str] | None
    sheet: str | Mapping[str, str] | None
    skip_bad_rows: bool
    strict: bool
    progress: Progress | None


def listed(names: Names) -> list[str]:
    return [str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)]


@dataclass(frozen=True)
class Options:
    raw: bool = False
    language: str = "en"
    fields: Names | None = None
    rename: Mapping[str, str] = field(default_factory=dict)
    names: Any = None
    address_columns: Any = None
    family: Any = None
    encoding: Any = None
    delimiter: Any = None
    sheet: Any = None
    skip_bad_rows: bool = False
    strict: bool = False
    progress: Progress | None = None
    encoding_is_shared: bool = field(default=False, repr=False)  # one --encoding for several sources

    def check_scopes(self, source_names: list[str]) -> None:
        for option in _PER_SOURCE:
            value = getattr(self, option)
            for scope in value if isinstance(value, Mapping) else ():
                if scope != "*" and os.path.basename(scope) not in source_names:
                    raise SourceError(f"{option}: no source is named {scope!r}; {suggest(scope, source_names)}")

    def for_source(self, name: str, source_count: int) -> "Options":
        """The options as one source sees them: single values, checked."""
        own = {option: getattr(self, option) for option in _PER_SOURCE}
        shared = source_count > 1 and (not isinstance(self.encoding, Mapping) or "*" in self.encoding)
        for option, value in own.items():
            if isinstance(value, Mapping):
                by_name = {os.path.basename(scope): scoped for scope, scoped in value.items()}
                own[option] = by_name.get(name, by_name.get("*"))
        own |= {option: listed(own[option]) for option in ("names", "address_columns") if own[option]}
        own["family"] = own["family"] and str(own["family"])
        if own["family"] not in (None, "4", "6", "mixed"):
            raise SourceError(f"--family must be 4, 6 or mixed, not {own['family']!r}")
        own["delimiter"] = {"tab": "\t", "\\t": "\t"}.get(own["delimiter"], own["delimiter"])
        if own["delimiter"] and (len(own["delimiter"].encode()) != 1 or own["delimiter"] in '"\r\n'):
            raise SourceError(f"--delimiter must be one ASCII character or 'tab', not {own['delimiter']!r}")
        try:
            "a".encode(own["encoding"] or "utf-8")
        except LookupError:
            raise SourceError(f"--encoding {own['encoding']!r} is unknown; try cp1252, gb18030 or utf-16") from None
        return replace(self, **own, encoding_is_shared=shared)
