"""The same addresses in every container, and in every dress."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

import fastgeo


def _objects(text):
    return text.to_numpy(zero_copy_only=False)


def _numbers(text):
    return fastgeo.parse_ipv4(text).data


TEXT_CONTAINERS = {
    "Arrow string": lambda text: text,
    "Arrow large string": lambda text: text.cast(pa.large_string()),
    "Arrow view": lambda text: text.cast(pa.string_view()),
    "Arrow chunks of 2,048": lambda text: pa.chunked_array([text[at : at + 2048] for at in range(0, len(text), 2048)]),
    "Arrow dictionary": lambda text: text.dictionary_encode(),
    "list of str": lambda text: text.to_pylist(),
    "list of bytes": lambda text: text.cast(pa.binary()).to_pylist(),
    "NumPy object": _objects,
    "NumPy S": lambda text: _objects(text).astype("S"),
    "NumPy U": lambda text: _objects(text).astype("U"),
    "NumPy StringDType": lambda text: _objects(text).astype("T"),
    "pandas str": lambda text: pd.Series(text, dtype="str"),
    "pandas category": lambda text: pd.Series(text.dictionary_encode().to_pandas()),
    "Polars String": pl.Series,
    "Polars Categorical": lambda text: pl.Series(text).cast(pl.Categorical(pl.Categories.random())),
}
NUMBER_CONTAINERS = {
    "list of int": lambda text: _numbers(text).tolist(),
    **{f"NumPy {kind}": lambda text, kind=kind: _numbers(text).astype(kind) for kind in ("uint32", "int64", "float64")},
    "NumPy masked": fastgeo.parse_ipv4,
    "NumPy V4": lambda text: _numbers(text).astype(">u4").view("V4"),
    "pandas Int64": lambda text: pd.Series(_numbers(text), dtype="Int64"),
}


def containers(family):
    return TEXT_CONTAINERS | (NUMBER_CONTAINERS if family == 4 else {})


def _tenth(text):
    return np.random.default_rng(10).random(len(text)) < 0.1


def _with_ports(text, family):
    ports = pa.array(np.random.default_rng(443).integers(1024, 65536, len(text))).cast(pa.string())
    return pc.binary_join_element_wise(*((text, ":") if family == 4 else ("[", text, "]:")), ports, "")


def _with_junk(text, family):
    junk = pa.array(["unknown", "1.2.3", "example.com", "10.0.0.256", "1.1.1.1, 2.2.2.2"])
    return pc.if_else(_tenth(text), junk.take(np.random.default_rng(5).integers(len(junk), size=len(text))), text)


DRESSES = {
    "10% junk": _with_junk,
    "10% nulls": lambda text, family: pc.if_else(_tenth(text), None, text),
    "ports": _with_ports,
    "::ffff: forms": lambda text, family: pc.binary_join_element_wise("::ffff:", text, "") if family == 4 else text,
}


def spoilt_rows(text, dress):
    """The rows that the dress turns into misses."""
    return _tenth(text) & dress.startswith("10%")


def mixed(fours, sixes):
    """About half of each, shuffled, and which rows are IPv4."""
    is_v4 = np.random.default_rng(46).random(len(fours)) < 0.5
    return pc.if_else(is_v4, fours, sixes), is_v4
