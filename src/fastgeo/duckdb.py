"""Gives a DuckDB connection SQL functions that look up addresses."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from fastgeo._addresses import Errors, parse_ipv4
from fastgeo._answers import Taken
from fastgeo._arrow import taken_array, view_column
from fastgeo._enriching import BatchLookup, NameClash, whole_numbers
from fastgeo._errors import clip, require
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
# The functions made under each name on each connection, so that registering again leaves none stale.
_REGISTERED: WeakKeyDictionary[duckdb.DuckDBPyConnection, dict[str, list[str]]] = WeakKeyDictionary()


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


def _create(con: duckdb.DuckDBPyConnection, name: str, function: Callable[[Any], pa.Array], result: Any) -> None:
    # With no parameter types given, the one argument may be of any type.
    con.create_function(  # type: ignore[call-overload]
        name, lambda ip: function(_addresses(ip)), None, result, type="arrow", null_handling="special"
    )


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
    made = _REGISTERED.setdefault(con, {}).setdefault(name.lower(), [])
    while made:
        with suppress(duckdb.InvalidInputException):  # the user has removed it
            con.remove_function(made.pop())
    types = {field: _SQL_TYPES[kind] for field, kind in zip(whole.schema.names, whole.schema.types, strict=True)}
    _create(con, name, partial(whole.struct, column_of=view_column), con.struct_type(types))
    made.append(name)
    for field, result in types.items():
        _create(con, f"{name}_{field}", partial(_one_field, BatchLookup(index.select(field), errors)), result)
        made.append(f"{name}_{field}")
    with suppress(duckdb.NotImplementedException, duckdb.CatalogException):  # it is there from an earlier call
        _create(con, "ip2int", _ip2int, "BIGINT")
