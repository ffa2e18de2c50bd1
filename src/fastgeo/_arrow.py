"""Answers as Arrow arrays."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastgeo._answers import Answers, Taken
from fastgeo._core.fields import Field, RangeField, StoredField, compact
from fastgeo._core.spelling import spell
from fastgeo._snapshot import Snapshot

# No engine has an integer wide enough for "bigint", so it travels as decimal text.
VALUE_TYPES = {
    "text": pa.string(),
    "bytes": pa.binary(),
    "bigint": pa.string(),
    "bool": pa.bool_(),
    "int64": pa.int64(),
    "uint64": pa.uint64(),
    "float64": pa.float64(),
}
_TEXT_DICTIONARY = pa.dictionary(pa.int32(), pa.string())


def bitmap(flags: NDArray[np.bool]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _text(offsets: NDArray[np.int64], text: NDArray[np.uint8], validity: pa.Buffer | None = None) -> pa.Array:
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def address_text(family: int, addresses: NDArray[np.void], prefixes: NDArray[np.uint8] | None = None) -> pa.Array:
    """Addresses of one family as large_string text, or as CIDRs if given their prefix lengths."""
    return _text(*spell(np.full(len(addresses), family, np.uint8), addresses, prefixes))


def some_values(snapshot: Snapshot, field: StoredField, indices: NDArray[np.uint32]) -> pa.Array:
    """A copy of the field's values at distinct indices."""
    with snapshot.reading():
        if field.offsets is None:
            return pa.array(field.values[indices]).cast(VALUE_TYPES[field.type])
        buffers = [None, *map(pa.py_buffer, field.copy_values(indices))]
        values = pa.Array.from_buffers(VALUE_TYPES[field.type], len(indices), buffers)
        values.validate(full=True)
        return values


def all_values(snapshot: Snapshot, field: StoredField) -> pa.Array:
    """The field's whole dictionary, copied once."""
    if "arrow" not in field.cache:
        field.cache["arrow"] = some_values(snapshot, field, np.arange(field.value_count, dtype=np.uint32))
    return field.cache["arrow"]


def dictionary_for(snapshot: Snapshot, field: StoredField, taken: Taken) -> pa.Array:
    """The values that `taken` indexes. A batch smaller than the dictionary is renumbered to keep only its own."""
    if len(taken.values) >= field.value_count:
        return all_values(snapshot, field)
    return some_values(snapshot, field, compact(*taken, field.value_count))


def taken_array(taken: Taken, kind: pa.DataType) -> pa.Array:
    """Numbers or indices as an array, null where there is no value."""
    values = bitmap(taken.values) if taken.values.dtype == np.bool else pa.py_buffer(taken.values)
    return pa.Array.from_buffers(kind, len(taken.values), [bitmap(taken.present), values])


def plain_column(answers: Answers, field: Field) -> pa.Array:
    """One field for every row, in the type that VALUE_TYPES gives. A range field is large_string."""
    if isinstance(field, RangeField):
        offsets, text, found = answers.spell(field)
        return _text(offsets, text, bitmap(found))
    assert isinstance(field, StoredField)
    if not field.value_count:
        return pa.nulls(len(answers.positions), VALUE_TYPES[field.type])
    if field.offsets is None:
        return taken_array(answers.take(field), VALUE_TYPES[field.type])
    return all_values(answers.snapshot, field).take(taken_array(answers.take(field), pa.int32()))


def is_text(field: Field) -> bool:
    return field.type in ("text", "bigint")


def view_column(answers: Answers, field: Field) -> pa.Array:
    """Like plain_column, but stored text is string_view: 16 bytes are gathered for each row, and no text is copied."""
    if not (isinstance(field, StoredField) and is_text(field) and field.value_count):
        return plain_column(answers, field)
    if "views" not in field.cache:
        _, views, *text = all_values(answers.snapshot, field).cast(pa.string_view()).buffers()
        # NumPy moves 16-byte numbers faster than 16-byte records.
        numbers = np.frombuffer(views, np.complex128, field.value_count)
        # If every value fits in its view, PyArrow before 25 leaves a missing buffer, and crashes exporting it.
        field.cache["views"] = numbers, [buffer for buffer in text if buffer is not None]
    views, text = field.cache["views"]
    indices, present = answers.take(field)
    buffers = [bitmap(present), pa.py_buffer(views.take(indices)), *text]
    return pa.Array.from_buffers(pa.string_view(), len(indices), buffers)


def arrow_column(answers: Answers, field: Field) -> pa.Array:
    """One field for every row. Text is dictionary-encoded."""
    if not is_text(field):
        return plain_column(answers, field)
    if not isinstance(field, StoredField):
        return plain_column(answers, field).dictionary_encode().cast(_TEXT_DICTIONARY)
    if not field.value_count:
        return pa.nulls(len(answers.positions), _TEXT_DICTIONARY)
    taken = answers.take(field)
    dictionary = dictionary_for(answers.snapshot, field, taken)
    return pa.DictionaryArray.from_arrays(taken_array(taken, pa.int32()), dictionary, safe=False)


def to_arrow(answers: Answers) -> pa.Table:
    answers.expect_several_fields()
    arrays: dict[str, Any] = {field.name: arrow_column(answers, field) for field in answers.selection.fields}
    return pa.Table.from_arrays(list(arrays.values()), list(arrays))
