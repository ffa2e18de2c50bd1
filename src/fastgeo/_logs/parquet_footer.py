"""A Parquet file's footer as plain Thrift structs, and the numbers that parquet.thrift gives their fields."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fastgeo._logs import thrift

MAGIC = b"PAR1"

SCHEMA, ROW_COUNT, ROW_GROUPS, KEY_VALUES, COLUMN_ORDERS = 2, 3, 4, 5, 7  # of FileMetaData
TYPE, TYPE_LENGTH, CHILD_COUNT, CONVERTED_TYPE, LOGICAL_TYPE = 1, 2, 5, 6, 10  # of SchemaElement
KEY, VALUE = 1, 2  # of KeyValue
COLUMNS, GROUP_BYTES, GROUP_ROWS, GROUP_OFFSET, GROUP_PACKED_BYTES, ORDINAL = 1, 2, 3, 5, 6, 7  # of RowGroup
CHUNK_OFFSET, META_DATA, PAGE_INDEXES = 2, 3, (4, 5, 6, 7)  # of ColumnChunk
CHUNK_TYPE, PATH, CODEC, PACKED_BYTES, BLOOM_FILTER = 1, 3, 4, 7, (14, 15)  # of ColumnMetaData
PAGES = 9, 10, 11  # of ColumnMetaData: where its data, index and dictionary pages start

_CODECS = {0: "none", 2: "gzip", 4: "brotli", 6: "zstd"}


@contextmanager
def reading() -> Iterator[None]:
    """PyArrow passes over some missing or mistyped parts of a footer, which then turn up here."""
    try:
        yield
    except (LookupError, TypeError, AttributeError):
        raise OSError("its footer is damaged") from None


@reading()
def read(file: Any) -> thrift.Struct:
    end = file.size() - 8
    length = int.from_bytes(file.read_at(4, end), "little")
    return thrift.read_struct(BytesIO(file.read_at(length, end - length)))


def ending(footer: thrift.Struct) -> bytes:
    """All that follows a file's last row group."""
    packed = thrift.packed(footer)
    return packed + len(packed).to_bytes(4, "little") + MAGIC


@reading()
def codec(footer: thrift.Struct) -> str:
    """Not asked of PyArrow, which aborts the process if a column's description is damaged."""
    chunks = (chunk for group in footer[ROW_GROUPS] for chunk in group[COLUMNS])
    return next((_CODECS.get(chunk[META_DATA][CODEC], "snappy") for chunk in chunks), "snappy")


def as_file(table: pa.Table, codec: str, statistics: bool | list[str] = True) -> Any:
    """A file in memory, with one row group."""
    sink = pa.BufferOutputStream()
    options = {"compression": codec, "store_schema": False, "write_statistics": statistics}
    pq.write_table(table, sink, row_group_size=max(len(table), 1), **options)
    return pa.BufferReader(sink.getvalue())
