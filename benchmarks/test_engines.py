"""How fast is a table of unsorted address text enriched in pandas, Polars and DuckDB, beside their own ways?"""

import duckdb
import log_table
import maxminddb_polars
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import workloads
from fetch_data import city_mmdb
from goals import Goal
from log_table import CASES, MMDB_NAMES, ROW_COUNT

import fastgeo

PANDAS = Goal("pandas `enrich`", 10)
POLARS = Goal("Polars `enrich`", 8)
DUCKDB = {"one field": Goal("DuckDB `geo_city(ip)`", 2), "all fields": Goal("DuckDB `geo(ip)`", 1)}
SMALL_BATCHES = Goal("`lookup_many` by 2,048 rows, one thread", 2, at_most=True)

cases = pytest.mark.parametrize("case", CASES)


def time_table(timed, goal, case, contender, function):
    """A peer takes seconds, so it runs once."""
    ours = contender == "fastgeo"
    return timed(goal, case, contender, function, ROW_COUNT, rounds=5 if ours else 1, warm_up=ours)


def pandas_fastgeo(case):
    frame, index = pd.DataFrame({"ip": log_table.text().to_pandas()}), log_table.index(case)
    return lambda: fastgeo.pandas.enrich(frame, index, "ip")


def pandas_merge_asof(case):
    """Given integers, and ranges whose text is categorical already."""
    frame = pd.DataFrame({"ip": log_table.numbers()})
    ranges = log_table.ranges(case).to_pandas(strings_to_categorical=True)

    def join():
        ordered = frame.sort_values("ip")
        joined = pd.merge_asof(ordered, ranges, left_on="ip", right_on="first")
        fields = joined.drop(columns=["ip", "first", "last"]).where(joined["ip"] <= joined["last"], axis=0)
        places = np.empty(len(frame), np.intp)
        places[ordered.index] = frame.index
        return fields.take(places)

    return join


def pandas_map(case):
    """A record a row would fill the memory, so they are turned into columns a million at a time."""
    ips, reader = log_table.text().to_pandas(), workloads.rust_reader(4)
    if case == "one field":
        return lambda: ips.map(lambda ip: reader.get_path(ip, ("city",))).to_frame("city")
    names = {MMDB_NAMES.get(name, name): name for name in log_table.index(case).fields}

    def part(start):
        records = ips[start : start + 1_000_000].map(lambda ip: reader.get(ip) or {})
        return pd.DataFrame(records.tolist(), columns=list(names)).rename(columns=names)

    return lambda: pd.concat(map(part, range(0, len(ips), 1_000_000)))


PANDAS_CONTENDERS = {"fastgeo": pandas_fastgeo, "merge_asof": pandas_merge_asof, "map with maxminddb-rust": pandas_map}


@pytest.mark.parametrize("contender", PANDAS_CONTENDERS)
@cases
def test_pandas(timed, case, contender):
    frame = time_table(timed, PANDAS, case, contender, PANDAS_CONTENDERS[contender](case))
    log_table.check(case, pa.Table.from_pandas(frame, preserve_index=False))


def polars_fastgeo(case, lazy):
    frame, index = pl.DataFrame({"ip": log_table.text()}), log_table.index(case)
    if lazy:
        return lambda: fastgeo.polars.enrich(frame.lazy(), index, "ip").collect()
    return lambda: fastgeo.polars.enrich(frame, index, "ip")


def polars_join_asof(case):
    """Given integers, and ranges whose text is categorical already."""
    frame = pl.LazyFrame({"ip": log_table.numbers()})
    ranges = pl.DataFrame(log_table.ranges(case)).cast({pl.String: pl.Categorical}).set_sorted("first")
    joined = frame.with_row_index().sort("ip").join_asof(ranges.lazy(), left_on="ip", right_on="first")
    fields = [pl.when(pl.col("ip") <= pl.col("last")).then(name) for name in log_table.index(case).fields]
    return joined.select("index", *fields).sort("index").collect


def polars_plugin(case):
    frame = pl.DataFrame({"ip": log_table.text()})
    if case == "one field":
        return lambda: frame.select(city=maxminddb_polars.lookup_path("ip", city_mmdb(4), ["city"], dtype=pl.String))
    types = log_table.index(case).info["fields"]
    record = {MMDB_NAMES.get(name, name): pl.String if kind == "text" else pl.Float32 for name, kind in types.items()}
    lookup = maxminddb_polars.lookup("ip", city_mmdb(4), dtype=record).struct.rename_fields(list(types))
    return lambda: frame.select(lookup).unnest("ip")


POLARS_PEERS = {"join_asof": polars_join_asof, "maxminddb-polars": polars_plugin}


@pytest.mark.parametrize("lazy", [False, True], ids=["eager", "lazy"])
@cases
def test_polars(timed, case, lazy):
    frame = time_table(timed, POLARS, f"{case}, {'lazy' if lazy else 'eager'}", "fastgeo", polars_fastgeo(case, lazy))
    log_table.check(case, frame.to_arrow())


@pytest.mark.parametrize("peer", POLARS_PEERS)
@cases
def test_polars_peers(timed, measured, benchmark, case, peer):
    frame = time_table(timed, POLARS, f"{case}, eager", peer, POLARS_PEERS[peer](case))
    seconds = benchmark.stats.stats.median
    measured(POLARS, f"{case}, lazy", peer, seconds, f"{ROW_COUNT / seconds / 1e6:.3g} M/s")
    log_table.check(case, frame.to_arrow())


def duckdb_fastgeo(connection, case):
    fastgeo.duckdb.register(connection, workloads.city(4))
    return f"SELECT {'geo_city(ip) AS city' if case == 'one field' else 'unnest(geo(ip))'} FROM logs"


def duckdb_asof(connection, case):
    connection.from_arrow(log_table.ranges(case)).create("ranges")
    fields = ", ".join(f"CASE WHEN number <= last THEN {name} END AS {name}" for name in log_table.index(case).fields)
    number = " + ".join(f"octets[{place + 1}]::UINTEGER * {256 ** (3 - place)}" for place in range(4))
    return f"""
        WITH split AS (SELECT rowid AS n, string_split(ip, '.') AS octets FROM logs),
            parsed AS (SELECT n, ({number})::UINTEGER AS number FROM split)
        SELECT {fields} FROM parsed ASOF LEFT JOIN ranges ON number >= first ORDER BY n"""


DUCKDB_CONTENDERS = {"fastgeo": duckdb_fastgeo, "ASOF join": duckdb_asof}


@pytest.mark.parametrize("contender", DUCKDB_CONTENDERS)
@cases
def test_duckdb(timed, case, contender):
    with duckdb.connect() as connection:
        connection.from_arrow(pa.table({"ip": log_table.text()})).create("logs")
        query = DUCKDB_CONTENDERS[contender](connection, case)
        table = timed(
            DUCKDB[case], case, contender, lambda: connection.sql(query).to_arrow_table(), ROW_COUNT, 3, False
        )
    log_table.check(case, table)


@pytest.mark.parametrize(("contender", "size"), [("fastgeo", 2048), ("by a million rows", 1 << 20)])
@pytest.mark.parametrize("container", ["Arrow text", "uint32"])
def test_small_batches(timed, container, contender, size):
    index, count = workloads.city(4), min(ROW_COUNT, 1 << 22)
    ips = (log_table.text() if container == "Arrow text" else log_table.numbers())[:count]
    batches = [ips[start : start + size] for start in range(0, count, size)]
    found = timed(
        SMALL_BATCHES,
        container,
        contender,
        lambda: [index.lookup_many(batch, threads=1).found for batch in batches],
        count,
        21,
    )
    assert np.array_equal(np.concatenate(found), log_table.expected("one field", "first")[:count].is_valid())
