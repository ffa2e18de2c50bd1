"""Writes enriched or filtered Parquet.

Enriching copies each column's bytes as they are, adds new columns beside them, and mends the footer.
That is several times as fast as decoding and encoding them, and cannot change a cell or its type.
"""

import base64
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import BytesIO
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastgeo._arrow import VALUE_TYPES, to_arrow
from fastgeo._logs import layouts, thrift
from fastgeo._logs.inputs import BLOCK_BYTES, Input
from fastgeo._logs.parquet import Parsed, Table, opened
from fastgeo._logs.rewriting import Enrichment, Filter
from fastgeo._threads import map_in_order

# A group's new columns are made in one piece. A file with larger groups is cut into smaller ones.
MOST_GROUP_ROWS = 5 << 18
# Each thread holds a group, so only small ones are worked on side by side.
_MOST_THREADED_GROUP_ROWS = 1 << 18

_MAGIC = b"PAR1"
_ARROW_SCHEMA, _PANDAS = b"ARROW:schema", b"pandas"
# Readers believe these over the file's own schema, and so would not see the new columns.
_STALE_SCHEMAS = (b"org.apache.spark.sql.parquet.row.metadata", b"parquet.avro.schema", b"avro.schema")
_CODECS = {0: "none", 2: "gzip", 4: "brotli", 6: "zstd"}
# PyArrow cannot filter views.
_WITHOUT_VIEWS = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}

# Field numbers in parquet.thrift.
_SCHEMA, _ROW_COUNT, _ROW_GROUPS, _KEY_VALUES, _COLUMN_ORDERS = 2, 3, 4, 5, 7  # of FileMetaData
_CHILD_COUNT = 5  # of SchemaElement
_KEY, _VALUE = 1, 2  # of KeyValue
_COLUMNS, _GROUP_BYTES, _GROUP_ROWS, _GROUP_OFFSET, _GROUP_PACKED_BYTES, _ORDINAL = 1, 2, 3, 5, 6, 7  # of RowGroup
_CHUNK_OFFSET, _META_DATA, _PAGE_INDEXES = 2, 3, (4, 5, 6, 7)  # of ColumnChunk
_CODEC, _PACKED_BYTES, _BLOOM_FILTER = 4, 7, (14, 15)  # of ColumnMetaData
_DATA_PAGE, _INDEX_PAGE, _DICTIONARY_PAGE = 9, 10, 11  # of ColumnMetaData


@contextmanager
def _reading_footer() -> Iterator[None]:
    """PyArrow passes over some missing or mistyped parts of a footer, which then turn up here."""
    try:
        yield
    except (LookupError, TypeError, AttributeError):
        raise OSError("its footer is damaged") from None


@_reading_footer()
def _footer(file: Any) -> thrift.Struct:
    end = file.size() - 8
    length = int.from_bytes(file.read_at(4, end), "little")
    return thrift.read_struct(BytesIO(file.read_at(length, end - length)))


@_reading_footer()
def _codec(footer: thrift.Struct) -> str:
    """Not asked of PyArrow, which aborts the process if a column's description is damaged."""
    chunks = (chunk for group in footer[_ROW_GROUPS] for chunk in group[_COLUMNS])
    return next((_CODECS.get(chunk[_META_DATA][_CODEC], "snappy") for chunk in chunks), "snappy")


def _with_text_labels(description: bytes) -> bytes:
    """pandas turns every column's name back into a number or tuple if its own were, and fails on the new ones."""
    with suppress(ValueError, LookupError, TypeError):
        frame = json.loads(description)
        if [level["pandas_type"] for level in frame["column_indexes"]] not in (["unicode"], ["object"]):
            return json.dumps(frame | {"column_indexes": []}).encode()
    return description


def _added(enrichment: Enrichment, parsed: list[Parsed]) -> pa.Table:
    arrays = [to_arrow(enrichment.answers(number, *column)).columns for number, column in enumerate(parsed)]
    return pa.Table.from_arrays([*chain(*arrays)], [*chain(*enrichment.names)])


def _added_fields(enrichment: Enrichment) -> list[pa.Field]:
    types = [VALUE_TYPES[field.type] for field in enrichment.searcher.selection.fields]
    return [pa.field(*field) for names in enrichment.names for field in zip(names, types, strict=True)]


def _extended(schema: pa.Schema, fields: list[pa.Field]) -> pa.Schema:
    metadata = {key: value for key, value in (schema.metadata or {}).items() if key not in _STALE_SCHEMAS}
    if fields and _PANDAS in metadata:
        metadata[_PANDAS] = _with_text_labels(metadata[_PANDAS])
    return pa.schema([*schema, *fields], metadata)


def _as_file(table: pa.Table, codec: str) -> Any:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=max(len(table), 1), compression=codec, store_schema=False)
    return pa.BufferReader(sink.getvalue())


class _Appender:
    @_reading_footer()
    def __init__(self, first: Table, enrichment: Enrichment, output: BinaryIO) -> None:
        self._footer = footer = _footer(first.raw)
        self._enrichment, self._output, self._codec = enrichment, output, _codec(footer)
        fields = _added_fields(enrichment)
        added = _footer(_as_file(pa.schema(fields).empty_table(), self._codec))
        footer[_SCHEMA][0][_CHILD_COUNT] += len(fields)
        footer[_SCHEMA] += added[_SCHEMA][1:]
        if _COLUMN_ORDERS in footer:
            footer[_COLUMN_ORDERS] += added[_COLUMN_ORDERS]
        pairs = footer.get(_KEY_VALUES, [])
        pairs[:] = [pair for pair in pairs if pair[_KEY] not in _STALE_SCHEMAS]
        for pair in pairs:
            if pair[_KEY] == _ARROW_SCHEMA:
                schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(pair[_VALUE])))
                pair[_VALUE] = base64.b64encode(_extended(schema, fields).serialize())
            elif pair[_KEY] == _PANDAS and _VALUE in pair:
                pair[_VALUE] = _with_text_labels(pair[_VALUE])
        footer[_ROW_GROUPS].clear()
        footer[_ROW_COUNT] = 0
        thrift.packed(footer)  # fails now, while the error can still name the file
        self._position = output.write(_MAGIC)

    def _new_columns(self, table: Table, number: int) -> Any:
        batches = list(table.addresses(number))
        parsed: Any = [tuple(map(np.concatenate, zip(*column, strict=True))) for column in zip(*batches, strict=True)]
        del batches
        return _as_file(_added(self._enrichment, parsed), self._codec)

    def _copy_chunk(self, file: Any, chunk: thrift.Struct) -> None:
        """Page indexes and Bloom filters lie outside the chunk, and are left behind."""
        meta = chunk[_META_DATA]
        pages = [page for page in (_DATA_PAGE, _INDEX_PAGE, _DICTIONARY_PAGE) if meta.get(page, 0) > 0]
        start = min((meta[page] for page in pages), default=0)
        end = start + meta[_PACKED_BYTES]
        if not len(_MAGIC) <= start <= end <= file.size():
            raise OSError("a column lies outside it")
        for offset in range(start, end, BLOCK_BYTES):
            self._output.write(file.read_at(min(BLOCK_BYTES, end - offset), offset))
        for page in pages:
            meta[page] += self._position - start
        if chunk.get(_CHUNK_OFFSET):
            chunk[_CHUNK_OFFSET] = self._position
        for struct, numbers in ((chunk, _PAGE_INDEXES), (meta, _BLOOM_FILTER)):
            for number in numbers:
                struct.pop(number, None)
        self._position += end - start

    def write(self, table: Table) -> None:
        with _reading_footer():
            groups = [
                (number, group) for number, group in enumerate(_footer(table.raw)[_ROW_GROUPS]) if group[_GROUP_ROWS]
            ]
        spread: Any = map_in_order if table.most_group_rows <= _MOST_THREADED_GROUP_ROWS else map
        files = spread(partial(self._new_columns, table), [number for number, _ in groups])
        for (_, group), file in zip(groups, files, strict=True):
            self._append(table, group, file)

    @_reading_footer()
    def _append(self, table: Table, group: thrift.Struct, file: Any) -> None:
        (added,), start = _footer(file)[_ROW_GROUPS], self._position
        if added[_GROUP_ROWS] != group[_GROUP_ROWS]:
            raise OSError("a row group's count is wrong")
        for source, chunks in ((table.raw, group[_COLUMNS]), (file, added[_COLUMNS])):
            for chunk in chunks:
                self._copy_chunk(source, chunk)
        group[_COLUMNS] += added[_COLUMNS]
        group[_GROUP_BYTES] += added[_GROUP_BYTES]
        group.pop(_ORDINAL, None)
        for number, value in ((_GROUP_OFFSET, start), (_GROUP_PACKED_BYTES, self._position - start)):
            if number in group:
                group[number] = value
        self._footer[_ROW_COUNT] += group[_GROUP_ROWS]
        self._footer[_ROW_GROUPS].append(thrift.packed(group))

    def close(self) -> None:
        footer = thrift.packed(self._footer)
        self._output.write(footer + len(footer).to_bytes(4, "little") + _MAGIC)


class _Encoder:
    """Decodes the rows, and encodes them again."""

    def __init__(self, first: Table, change: Filter | Enrichment, output: BinaryIO) -> None:
        self._change = change
        self._schema = _extended(first.schema, _added_fields(change) if isinstance(change, Enrichment) else [])
        self._writer = pq.ParquetWriter(output, self._schema, compression=_codec(_footer(first.raw)))

    def write(self, table: Table) -> None:
        for batch in table.file.iter_batches(table.batch_rows, use_threads=False):
            parsed = table.parse(batch)
            if isinstance(self._change, Filter):
                plain = pa.schema(
                    field.with_type(_WITHOUT_VIEWS.get(str(field.type), field.type)) for field in batch.schema
                )
                rows = pa.table(batch).cast(plain).filter(self._change.kept(*zip(*parsed, strict=True)))
            else:
                rows = pa.table([*batch.columns, *_added(self._change, parsed).columns], self._schema.names)
            if len(rows):
                self._writer.write_table(rows.cast(self._schema))

    def close(self) -> None:
        self._writer.close()


def copy(sources: Iterator[Input], request: layouts.Request, change: Filter | Enrichment, output: BinaryIO) -> None:
    source = next(sources)
    writer: _Appender | _Encoder
    with ExitStack() as cleanup:
        with opened(source, request) as first:
            if isinstance(change, Enrichment):
                change.name_fields(first.labels, first.schema.names)
            if isinstance(change, Enrichment) and first.most_group_rows <= MOST_GROUP_ROWS:
                writer = _Appender(first, change, output)
            elif lossy := [column.path for column in first.file.schema if column.converted_type == "INTERVAL"]:
                raise source.error(f"the INTERVAL column {lossy[0]!r} cannot be written back; cast it to text first")
            else:
                writer = _Encoder(first, change, output)
                cleanup.callback(writer.close)  # or PyArrow would, after the output is gone
            writer.write(first)
        for other in sources:
            with opened(other, request) as table:
                if not (table.file.schema.equals(first.file.schema) and table.schema.equals(first.schema)):
                    raise other.error(f"its columns differ from those of {source.name}; give them separately")
                writer.write(table)
        writer.close()
