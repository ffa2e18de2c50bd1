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
GROWTH = 10
QUERIES = {
    "Polars": """
import polars
fastgeo.polars.enrich(polars.scan_parquet(source), index, "ip").sink_parquet(target)
""",
    "DuckDB": """
import duckdb
con = duckdb.connect(config={"memory_limit": "400MB"})  # to keep order, any COPY buffers up to this
fastgeo.duckdb.register(con, index)
con.read_parquet(source).select("*, unnest(geo(ip))").to_parquet(target)
""",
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


@pytest.fixture(scope="module", params=[1, GROWTH])
def source(request, tmp_path_factory):
    path, table = tmp_path_factory.mktemp("streaming") / "logs.parquet", pa.table({"ip": log_table.text()})
    with pq.ParquetWriter(path, table.schema, use_dictionary=False) as writer:
        for _ in range(request.param):
            writer.write_table(table, row_group_size=1 << 18)
    yield path, request.param
    path.unlink()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("engine", QUERIES)
def test_peak_memory(benchmark, measured, source, engine, tmp_path):
    (path, copies), target = source, tmp_path / "enriched.parquet"
    script = SCRIPT.format(query=QUERIES[engine])
    command = [sys.executable, "-c", script, workloads.city(4).info["path"], path, target]
    peak_kib = int(benchmark.pedantic(subprocess.check_output, [command], rounds=1).split()[-1])
    rows = ROW_COUNT * copies
    shown = f"{peak_kib / 1024:.0f} MiB for {rows / 1e6:g} M rows ({rows / benchmark.stats.stats.median / 1e6:.2g} M/s)"
    measured(FLAT, engine, "fastgeo" if copies == GROWTH else "a tenth:", peak_kib, shown)

    wanted, checked = log_table.expected("all fields", "city").combine_chunks(), 0
    wanted = pa.chunked_array([wanted] * copies)
    for batch in pq.ParquetFile(target).iter_batches(1 << 20, columns=["city"]):
        assert pa.chunked_array([batch["city"].cast(pa.string())]).equals(wanted.slice(checked, len(batch)))
        checked += len(batch)
    target.unlink()
    assert checked == rows
