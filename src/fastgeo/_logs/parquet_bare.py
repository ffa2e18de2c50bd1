"""Decodes and encodes Parquet's cells as the bare numbers and bytes that are stored.

Told what they mean, PyArrow would round 96-bit timestamps, forget types such as INTERVAL and VARIANT, and
make views that it cannot filter. Bare cells come back bit for bit, so the file's own schema still fits them.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastgeo._logs import parquet_footer as footers
from fastgeo._logs import thrift
from fastgeo._logs.parquet import Table, reader

_INT96, _BYTE_ARRAY, _FIXED_BYTES = 3, 6, 7  # of Type
_UTF8, _UNSIGNED = 0, range(11, 15)  # of ConvertedType


def _sorts_as_bare(leaf: thrift.Struct) -> bool:
    if leaf[footers.TYPE] in (_INT96, _BYTE_ARRAY, _FIXED_BYTES):
        return leaf.get(footers.CONVERTED_TYPE) == _UTF8
    return leaf.get(footers.CONVERTED_TYPE) not in _UNSIGNED


def _strip(footer: thrift.Struct) -> None:
    footer.pop(footers.KEY_VALUES, None)
    footer.pop(footers.COLUMN_ORDERS, None)
    for element in footer[footers.SCHEMA]:
        element.pop(footers.LOGICAL_TYPE, None)
        if not element.get(footers.CHILD_COUNT):  # lists and maps stay what they are
            element.pop(footers.CONVERTED_TYPE, None)
        if element.get(footers.TYPE) == _INT96:
            element.types[footers.TYPE_LENGTH] = thrift.I32
            element[footers.TYPE], element[footers.TYPE_LENGTH] = _FIXED_BYTES, 12
    for group in footer[footers.ROW_GROUPS]:
        for meta in (chunk[footers.META_DATA] for chunk in group[footers.COLUMNS]):
            if meta[footers.CHUNK_TYPE] == _INT96:
                meta[footers.CHUNK_TYPE] = _FIXED_BYTES


class BareTable:
    @footers.reading()
    def __init__(self, table: Table, codec: str) -> None:
        self._table, self._codec = table, codec
        footer = footers.read(table.raw)
        orders = footer.get(footers.COLUMN_ORDERS)
        leaves = [element for element in footer[footers.SCHEMA][1:] if not element.get(footers.CHILD_COUNT)]
        sorts_alike = list(map(_sorts_as_bare, leaves))
        chunks = [chunk for group in footer[footers.ROW_GROUPS][:1] for chunk in group[footers.COLUMNS]]
        self._labels = [
            {footers.CHUNK_TYPE: leaf[footers.TYPE], footers.PATH: chunk[footers.META_DATA][footers.PATH]}
            for leaf, chunk in zip(leaves, chunks, strict=False)
        ]
        _strip(footer)
        metadata = pq.read_metadata(pa.BufferReader(footers.MAGIC + footers.ending(footer)))
        # pandas keeps the order of its categories, and the unused ones, nowhere but in the dictionary.
        categories = {field.name for field in table.schema if pa.types.is_dictionary(field.type)}
        numbers = [number for number, column in enumerate(metadata.schema) if column.path in categories]
        self._file = reader(table.raw, metadata, read_dictionary=numbers)

        # Readers skip rows by a column's least and greatest values, so those are given only where they are right.
        empty = footers.as_file(pa.Table.from_batches([], self._file.schema_arrow), codec)
        paths = [column.path for column in pq.read_metadata(empty).schema]
        new_orders = footers.read(empty)[footers.COLUMN_ORDERS]
        unsorted = {
            path
            for number, path in enumerate(paths)
            if not sorts_alike[number] or (orders and orders[number] != new_orders[number])
        }
        self._with_statistics = [path for path in paths if path not in unsorted]

    def batches(self) -> Iterator[pa.RecordBatch]:
        yield from self._file.iter_batches(self._table.batch_rows, use_threads=False)

    @footers.reading()
    def encoded(self, rows: pa.RecordBatch) -> tuple[Any, thrift.Struct]:
        """A file in memory, and its row group as the original's schema would describe it."""
        file = footers.as_file(pa.Table.from_batches([rows]), self._codec, self._with_statistics)
        (group,) = footers.read(file)[footers.ROW_GROUPS]
        for number, chunk in enumerate(group[footers.COLUMNS]):
            chunk[footers.META_DATA].update(self._labels[number])
        return file, group
