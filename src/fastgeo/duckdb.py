"""Gives a DuckDB connection SQL functions that look up addresses."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa

from fastgeo._addresses import Errors, parse_ipv4
from fastgeo._answers import Taken
from fastgeo._arrow import taken_array, view_column
from fastgeo._enriching import BatchLookup, NameClash, whole_numbers
from fastgeo._errors import Error, clip, require
from fastgeo._exports.tables import ipdata_table
from fastgeo._index import Index

if TYPE_CHECKING:
    import duckdb
else:
    duckdb = require("duckdb", "duckdb")

__all__ = ["register"]

_SQL_TYPES = {
    pa.string(): "VARCHAR",
    pa.binary(): "BLOB",
    pa.bool_(): "BOOLEAN",
    pa.int64(): "BIGINT",
    pa.uint64(): "UBIGINT",
    pa.float64(): "DOUBLE",
}
# The functions ever made under each name, so that registering it again leaves none stale.
_FUNCTION_NAMES: defaultdict[str, set[str]] = defaultdict(set)


def _addresses(column: pa.ChunkedArray) -> Any:
    cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if getattr(cells.type, "type_name", None) in ("hugeint", "uhugeint"):  # under arrow_lossless_conversion
        cells = cells.storage.view(pa.decimal128(38, 0))
    ips = whole_numbers(cells)
    if isinstance(ips, list):
        # A UHUGEINT from 2**127 up, such as fc00::, arrives wrapped round to a hugely negative number.
        return [number + 2**128 if number and number < -(2**64) else number for number in ips]
    return ips


def _one_field(batches: BatchLookup, ips: Any) -> pa.Array:
    answers = batches.matches(ips)._answers
    return view_column(answers, answers.selection.fields[0])


def _ip2int(ips: Any) -> pa.Array:
    numbers = parse_ipv4(ips, "coerce")
    return taken_array(Taken(numbers.data.astype(np.int64), ~np.ma.getmaskarray(numbers)), pa.int64())


class _Function:
    """DuckDB frees a function with the connection that made it, yet lets the database's other connections
    call it, and crash. So this lets go of its index then, but stays in memory to raise an error.
    """

    _freed: ClassVar[list["_Function"]] = []

    def __init__(self, answer: Callable[[Any], pa.Array]) -> None:
        self._answer: Callable[[Any], pa.Array] | None = answer

    def __call__(self, ip):  # type: ignore[no-untyped-def]  # DuckDB would read annotations as SQL types
        if self._answer is None:
            raise Error("this function was registered on a connection that is gone; use one that outlives its cursors")
        return self._answer(_addresses(ip))

    def __del__(self) -> None:
        self._answer = None
        self._freed.append(self)


_IP2INT = _Function(_ip2int)


def _create(con: duckdb.DuckDBPyConnection, name: str, function: _Function, result: Any) -> None:
    # With no parameter types given, the one argument may be of any type.
    con.create_function(name, function, None, result, type="arrow", null_handling="special")  # type: ignore[call-overload]


class _Ranges:
    """The IPv4 ranges as an Arrow stream, made again after a reload."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._make()

    def _make(self) -> None:
        self._checksum, self._table = self._index._slot.current().checksum, ipdata_table(self._index._database())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        if self._checksum != self._index._slot.current().checksum:
            self._make()
        return self._table.__arrow_c_stream__(requested_schema)


def _add_view(con: duckdb.DuckDBPyConnection, name: str, index: Index) -> None:
    """The view is temporary, so it would hide a stored table of its name."""
    stored = con.execute(
        "SELECT 1 FROM information_schema.tables WHERE lower(table_name) = lower(?) "
        "AND table_catalog = current_database() AND table_schema = current_schema()",
        [name],
    )
    if stored.fetchall():
        raise NameClash(f"the database already has a table or view named {clip(name)}; choose another ranges_view")
    con.register(name, _Ranges(index))


def register(
    con: duckdb.DuckDBPyConnection,
    index: Index,
    name: str = "geo",
    *,
    ranges_view: str | None = None,
    errors: Errors = "coerce",
) -> None:
    """Creates `name(ip)`, a struct of the index's fields, `name_FIELD(ip)` for each field, and `ip2int(ip)`.

    They take text or integers, and give NULL for a miss, a NULL or junk; with errors="raise", junk fails
    a lookup's query. `ranges_view` names a view of the IPv4 ranges, in the nine-column ipdata layout.
    Nothing is stored in the database. Registering a name again replaces its functions.

    >>> con = duckdb.connect()
    >>> register(con, index)
    >>> con.sql("SELECT geo_country('1.0.0.1'), ip2int('1.0.0.1')").fetchall()
    [('AU', 16777217)]
    """
    whole = BatchLookup(index, errors)
    if ranges_view is not None:
        _add_view(con, ranges_view, whole.index)
    made = _FUNCTION_NAMES[name.lower()]
    for earlier in list(made):
        with suppress(duckdb.InvalidInputException):  # it was made on another connection
            con.remove_function(earlier)
    types = {field.name: _SQL_TYPES[field.type] for field in whole.schema}
    made.update([name, *(f"{name}_{field}" for field in types)])
    _create(con, name, _Function(partial(whole.struct, column_of=view_column)), con.struct_type(types))
    for field, result in types.items():
        batches = BatchLookup(index.select(field), errors)
        _create(con, f"{name}_{field}", _Function(partial(_one_field, batches)), result)
    # Asked, and not just tried, as a failure would abort the caller's transaction.
    if not con.execute("SELECT 1 FROM duckdb_functions() WHERE function_name = 'ip2int'").fetchall():
        _create(con, "ip2int", _IP2INT, "BIGINT")
