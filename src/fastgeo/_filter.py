"""Filters such as `country_code=CN,RU`, as a choice among an index's records."""

import csv
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastgeo._arrow import all_values
from fastgeo._core.fields import RANGE_FIELDS
from fastgeo._errors import FilterError, clip, suggest, unknown_field
from fastgeo._snapshot import Snapshot
from fastgeo._values import convert

Where = str | Sequence[str] | None

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|==?)(.*)", re.DOTALL)


def _split_values(text: str) -> list[str]:
    text = text.strip()
    quote = "'" if text.startswith("'") and text.endswith("'") else '"'
    try:
        return next(csv.reader([text], quotechar=quote, skipinitialspace=True), None) or [""]
    except csv.Error:
        raise FilterError(f"{clip(text)} is not a list of values; quote any that holds a comma or line break") from None


def _chosen_codes(name: str, kind: str, values: pa.Array, text: str) -> NDArray[np.bool]:
    """A flag for each code; code 0 is no value."""
    wanted = _split_values(text)
    _, typed, _ = convert(kind, pa.array([value.encode(errors="replace") for value in wanted], pa.string()))
    chosen = np.zeros(len(values) + 1, np.bool)
    for value, index in zip(wanted, pc.index_in(typed, values).to_pylist(), strict=True):
        if value and index is None:
            known = [] if kind == "bytes" else values.cast(pa.string()).to_pylist()
            hint = f'to mean one value, quote it: {name}="{text.strip()}"' if text.strip() in known else None
            raise FilterError(f"{name} is never {clip(value)} in this index; {hint or suggest(value, known)}")
        chosen[index + 1 if value else 0] = True
    return chosen


def matching_records(snapshot: Snapshot, where: Where) -> NDArray[np.bool]:
    """A flag for each record from 0, which stands for a miss and has no values.

    A condition is F=V, F=V1,V2 or F!=V, and several mean AND. `F=` selects no value, which `!=` never
    matches. A field or value that occurs nowhere raises, as the empty result would hide a typo.
    """
    matching = np.ones(snapshot.catalog["records"] + 1, np.bool)
    for condition in [where] if isinstance(where, str) else where or ():
        parts = _CONDITION.fullmatch(condition)
        if parts is None:
            raise FilterError(f"{clip(condition)} is not a filter; write FIELD=VALUE, FIELD=A,B or FIELD!=VALUE")
        name, operator, text = parts.groups()
        if name in RANGE_FIELDS:
            raise FilterError(f"{name} describes the range, and a filter can test only stored fields")
        if name not in snapshot.fields:
            raise unknown_field(name, snapshot.fields)
        field = snapshot.fields[name]
        chosen = _chosen_codes(name, field.type, all_values(snapshot, field), text)
        if operator == "!=":
            chosen = ~chosen
            chosen[0] = False
        matching &= chosen.take(field.codes, mode="clip")
    snapshot.check()
    return matching
