from typing import Any, Self

from numpy.typing import NDArray

class Column:
    """A run of addresses in one layout; by itself, a run of nulls. `cells` is what the user gave."""

    cells: Any
    length: int
    needs_gil: bool
    def __init__(self, cells: Any) -> None: ...
    def with_validity(self, bits: Any, offset: int) -> Self:
        """Marks rows null by an Arrow-style bitmap."""

class Numbers(Column):
    """Native 4- or 8-byte integers, float64, or packed V4 or V16. Four-byte integers count as unsigned."""

    def __init__(self, cells: Any, numbers: NDArray[Any]) -> None: ...

class Text(Column): ...

class OffsetText(Text):
    def __init__(self, cells: Any, offsets: Any, data: Any, offset_bytes: int) -> None: ...

class ViewText(Text):
    def __init__(self, cells: Any, views: Any, data: list[Any]) -> None: ...

class DictionaryText(Text):
    """Contiguous 4-byte indices into at least one Arrow text value."""

    def __init__(self, cells: Any, indices: NDArray[Any], values: Text) -> None: ...

class PaddedText(Text):
    """NumPy's S, or its U in native byte order and aligned."""

    def __init__(self, cells: Any, text: NDArray[Any]) -> None: ...

class NumpyStrings(Text):
    def __init__(self, cells: Any, text: NDArray[Any]) -> None: ...

class Objects(Column):
    """A list, a tuple, or a contiguous object array."""
