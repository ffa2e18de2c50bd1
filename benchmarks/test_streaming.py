"""Does memory stay flat from Parquet to Parquet, when the rows grow tenfold?"""

import subprocess
import sys

import log_table
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import workloads
from goals import Goal
from log_table import ROW_COUNT

FLAT = Goal("Peak memory, Parquet to Parquet, all fields", 1.25, at_most=True)
OWN = Goal("The same, beside the engine making eight columns itself", None, at_most=True)
GROWTH = 10
POLARS = "import polars as pl; logs = pl.scan_parquet(source)\n"
# To keep order, any COPY buffers up to the limit.
DUCKDB = """
import duckdb
con = duckdb.connect(config={"memory_limit": "400MB"})
logs = con.read_parquet(source)
"""
DUCKDB_COPY = """
fastgeo.duckdb.register(con, index)
con.execute("COPY (SELECT *, unnest(geo(ip)) FROM logs) TO ? (FORMAT parquet%s)", [target])
"""
QUERIES = {
    "Polars": POLARS + "fastgeo.polars.enrich(logs, index, 'ip').sink_parquet(target)",
    "DuckDB": DUCKDB + DUCKDB_COPY % "",
    "DuckDB, into files of 250 MB": DUCKDB + DUCKDB_COPY % ", FILE_SIZE_BYTES '250MB', PRESERVE_ORDER true",
}
WITHOUT_LOOKUPS = {
    "Polars": POLARS + "parts = {f'c{n}': pl.col('ip').str.slice(n, 4).cast(pl.Categorical) for n in range(8)}\n"
    "logs.with_columns(**parts).sink_parquet(target)",
    "DuckDB": DUCKDB + "logs.select('*' + ''.join(f', ip[{n + 1}:{n + 4}]' for n in range(8))).to_parquet(target)",
}
# A thread samples memory of the process's own. The usual peak would count the pages of mapped input files too.
SCRIPT = """
import re, sys, threading, time
import fastgeo

def watch():
    while True:
        with open("/proc/self/status") as status:
            samples.append(int(re.search(r"RssAnon:\\s*(\\d+)", status.read())[1]))
        time.sleep(0.02)

samples = []
threading.Thread(target=watch, daemon=True).start()
index, source, target = fastgeo.Index.open(sys.argv[1]), *sys.argv[2:]
{query}
print(max(samples))
"""
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture(scope="module", params=[1, GROWTH])
def source(request, tmp_path_factory):
    path, table = tmp_path_factory.mktemp("streaming") / "logs.parquet", pa.table({"ip": log_table.text()})
    with pq.ParquetWriter(path, table.schema, use_dictionary=False) as writer:
        for _ in range(request.param):
            writer.write_table(table, row_group_size=1 << 18)
    yield path, request.param
    path.unlink()


def stream(benchmark, query, source, target):
    """The peak in KiB, and how to show it."""
    (path, copies), script = source, SCRIPT.format(query=query)
    command = [sys.executable, "-c", script, workloads.city(4).info["path"], path, target]
    peak_kib = int(benchmark.pedantic(subprocess.check_output, [command], rounds=1).split()[-1])
    millions = ROW_COUNT * copies / 1e6
    return (
        peak_kib,
        f"{peak_kib / 1024:.0f} MiB for {millions:g} M rows ({millions / benchmark.stats['median']:.2g} M/s)",
    )


@pytest.mark.parametrize("engine", QUERIES)
def test_peak_memory(benchmark, measured, source, engine, tmp_path):
    copies, target = source[1], tmp_path / "enriched.parquet"
    figure = stream(benchmark, QUERIES[engine], source, target)
    measured(FLAT, engine, "fastgeo" if copies == GROWTH else "a tenth:", *figure)
    if copies == GROWTH:
        measured(OWN, engine, "fastgeo", *figure)

    wanted, checked = log_table.expected("all fields", "city").combine_chunks(), 0
    wanted = pa.chunked_array([wanted] * copies)
    for file in sorted(target.iterdir(), key=lambda file: (len(file.name), file)) if target.is_dir() else [target]:
        for batch in pq.ParquetFile(file).iter_batches(1 << 20, columns=["city"]):
            assert pa.chunked_array([batch["city"].cast(pa.string())]).equals(wanted.slice(checked, len(batch)))
            checked += len(batch)
        file.unlink()
    assert checked == ROW_COUNT * copies


@pytest.mark.parametrize("engine", WITHOUT_LOOKUPS)
@pytest.mark.parametrize("source", [GROWTH], indirect=True)
def test_the_engine_alone(benchmark, measured, source, engine, tmp_path):
    target = tmp_path / "sliced.parquet"
    measured(OWN, engine, "no lookups:", *stream(benchmark, WITHOUT_LOOKUPS[engine], source, target))
    assert pq.read_metadata(target).num_rows == ROW_COUNT * GROWTH
    target.unlink()
