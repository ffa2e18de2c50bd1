from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastgeo._core.fields import Field
from fastgeo._core.search import Tables

class Selection:
    """The fields of one snapshot that a view answers with."""

    fields: tuple[Field, ...]
    by_name: dict[str, Field]
    needs_addresses: bool
    def __init__(self, fields: Iterable[Field]) -> None: ...

class SnapshotBase:
    tables: Tables
    records: NDArray[Any]
    def __init__(self, tables: Tables, records: NDArray[Any], stamps: list[NDArray[Any]], stamp: int) -> None:
        """While the file is intact, two of the three `stamps` hold `stamp` and the last its complement."""

    def is_intact(self) -> bool:
        """Call it after reading: if true, what was read came from the file as opened."""

    def selection(self, key: str | None) -> Selection: ...
    def rows(
        self, selection: Selection, positions: NDArray[np.uint32], addresses: NDArray[np.void] | None
    ) -> list[dict[str, Any] | None]: ...

class SlotBase:
    snapshot: Any
    def __init__(self, snapshot: SnapshotBase | None, check_seconds: float) -> None: ...
    def swap(self, snapshot: SnapshotBase | None) -> None:
        """Replaces the snapshot. None closes the slot for good."""

    def current(self) -> Any:
        """The snapshot, after calling `refresh` if `check_seconds` have passed."""

class IndexBase:
    _slot: Any
    _key: str | None
    def __init__(self, slot: SlotBase, key: str | None) -> None: ...
    def __contains__(self, ip: object) -> bool: ...
    def lookup(self, ip: object, errors: Literal["raise", "coerce"] = "raise") -> dict[str, Any] | None: ...
