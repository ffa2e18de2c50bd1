"""Runs a MaxCompute bundle on a local Spark, whose SQL is near enough, for the tests and benchmarks."""

import os
import re
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from pyspark.sql import SparkSession


@contextmanager
def session(warehouse: Path) -> Iterator[SparkSession]:
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(warehouse),
    }
    with (
        mock.patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable),
        SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark,
    ):
        yield spark


def statements(path: Path) -> list[str]:
    """Split at every semicolon, as the simplest client would."""
    return [text.strip() for text in path.read_text("utf-8").split(";") if text.strip()]


def set_up(spark: SparkSession, bundle: Path) -> None:
    """Runs setup.sql. Spark's CSV reader stands in for the tunnel, and its Python UDFs for MaxCompute's."""
    resources = {}
    for statement in statements(bundle / "setup.sql"):
        if upload := re.fullmatch(r"tunnel upload (\S+) (\w+) -cf true", statement):
            reader = spark.read.schema(spark.table(upload[2]).schema)
            options = {"multiLine": True, "escape": '"', "lineSep": "\n", "mode": "FAILFAST"}
            infinities = {"positiveInf": "Infinity", "negativeInf": "-Infinity"}
            reader.options(**options, **infinities).csv(str(bundle / upload[1])).write.insertInto(upload[2])
        elif added := re.fullmatch(r"ADD PY (\w+)\.py", statement):
            resources[added[1]] = runpy.run_path(str(bundle / f"{added[1]}.py"))
        elif function := re.fullmatch(r"CREATE FUNCTION `(\w+)` AS '(\w+)\.(\w+)' USING '\2\.py'", statement):
            spark.udf.register(function[1], resources[function[2]][function[3]]().evaluate, "bigint")
        else:
            spark.sql(statement)
