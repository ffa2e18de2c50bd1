"""Answers as pandas and Polars frames."""

from typing import Any

import pyarrow as pa

from fastgeo._answers import Answers
from fastgeo._arrow import to_arrow
from fastgeo._errors import require


def to_pandas(answers: Answers, row_labels: Any) -> Any:
    pd = require("pandas", "pandas")
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
    frame = to_arrow(answers).to_pandas(types_mapper=exact.get)
    if row_labels is not None:
        frame.index = row_labels
    return frame


def to_polars(answers: Answers) -> Any:
    return require("polars", "polars").from_arrow(to_arrow(answers))
