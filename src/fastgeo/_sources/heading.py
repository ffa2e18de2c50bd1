"""Finds where the data starts in a sheet of text cells: past titles, comments and a header."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastgeo._core.cells import Form
from fastgeo._sources import cells
from fastgeo._sources.plan import SAMPLE_ROWS, Plan
from fastgeo._sources.range_columns import has_role, looks_like_address
from fastgeo._sources.report import Report, counted
from fastgeo._sources.table import COMMENT, Batch

Row = tuple[int, list[str]]  # its line, and its cells


class Heading(NamedTuple):
    header: list[str] | None
    last_line: int  # of the titles and the header; 0 if there are none
    columns: list[list[str]]  # the first rows


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def range_cell_counts(rows: Sequence[Row]) -> list[int]:
    """How many of each row's cells could give a range. An integer counts only beside another."""
    forms = cells.parse([cell for _, row in rows for cell in row]).forms.tolist()
    counts, start = [], 0
    for _, row in rows:
        own, start = forms[start : start + len(row)], start + len(row)
        numbers = [form in (Form.INTEGER, Form.ROUNDED) for form in own]
        paired = any(map(all, pairwise(numbers)))
        counts.append(sum(form >= Form.SINGLE for form in own) + paired)
    return counts


def names_ranges(row: list[str]) -> bool:
    return any(has_role(cell, "start", "end", "network", "host") for cell in row if len(cell) < 40)


def _is_header(row: list[str], data: list[list[str]]) -> bool:
    """A header has a name, and a different one, over each column of addresses. A title does not."""
    ranges = [number for number, column in enumerate(zip(*data, strict=False)) if any(map(looks_like_address, column))]
    names = [row[number].strip() if number < len(row) else "" for number in ranges]
    wide_enough = 2 * _filled(row) > max(map(_filled, data)) or (names_ranges(row) and len(row) == len(data[0]))
    return wide_enough and all(names) and len(set(names)) == len(names)


def find(rows: Sequence[Row], comments: Sequence[Row], report: Report) -> Heading:
    """`rows` are the first ones of the sheet, and `comments` its first comment lines, split as rows."""
    rows = [(line, row) for line, row in rows if _filled(row)]
    counts = range_cell_counts(rows)
    widths = Counter(len(row) for (_, row), count in zip(rows, counts, strict=True) if count)
    width = max(widths, key=lambda width: widths[width], default=0)
    # A mistyped first row must be refused, not taken for a header or a title.
    is_data = [
        bool(count) or (len(row) >= width and any(map(looks_like_address, row[:4])))
        for (_, row), count in zip(rows, counts, strict=True)
    ]
    start = is_data.index(True) if any(is_data) else len(rows)
    header_at = next(
        (
            at
            for at, (_, row) in enumerate(rows)
            if not is_data[at]
            and names_ranges(row)
            and len(row) >= width
            and (at + 1 == len(rows) or is_data[at + 1] or not names_ranges(rows[at + 1][1]))
        ),
        None,
    )
    if header_at is not None and header_at > start:
        # A title may mention a range, but is then narrower than the header under it.
        above = [row for (_, row), data in zip(rows[:header_at], is_data, strict=False) if data]
        if (
            len(above) > 3
            or any(_filled(row) >= _filled(rows[header_at][1]) for row in above)
            or not any(is_data[header_at:])
        ):
            header_at = None
    data = [row for (_, row), data in zip(rows, is_data, strict=True) if data][:SAMPLE_ROWS]
    if header_at is not None and data and header_at < start and not _is_header(rows[header_at][1], data):
        header_at = None
    if header_at is None and start and data and _is_header(rows[start - 1][1], data):
        header_at = start - 1

    header = None
    if header_at is not None:
        header, start = rows[header_at][1], header_at + 1
    elif data:
        # Rows as wide as the data, right above it, are bad rows and no title.
        while start and len(rows[start - 1][1]) == width and _filled(rows[start - 1][1]) > max(1, width // 2):
            start -= 1
        above = [row for line, row in comments if line < rows[start][0] and len(row) == width > 1]
        header = next((row for row in reversed(above) if names_ranges(row) and _is_header(row, data)), None)
    if start == len(rows):
        hint = "" if header or not rows else "; if it does, say where with --delimiter and --address-columns"
        raise report.error(f"it has no ranges{hint}")
    if titles := [line for line, _ in rows[: start if header_at is None else header_at]]:
        report.note(f"{counted(len(titles), 'title ' + report.unit)} ignored, from {report.unit} {titles[0]}")

    sample = [row for _, row in rows[start : start + SAMPLE_ROWS]]
    width = len(header) if header else width or len(sample[0])
    fitting = [row for row in sample if len(row) == width] or sample
    columns = [[row[number] if number < len(row) else "" for row in fitting] for number in range(width)]
    last_line = rows[start - 1][0] + "".join(rows[start - 1][1]).count("\n") if start else 0
    return Heading(header, last_line, columns)


def batch_of(rows: Sequence[Row], plan: Plan) -> Batch:
    """Rows of text as columns. A row of another width is a misfit, unless only empty cells are extra."""
    width, short_rows = plan.width, plan.layout is not None and plan.layout.short_rows
    # A header's unnamed last cells come from a trailing separator, and rows need not have them.
    least = (
        1
        if short_rows
        else 1
        + max(chain(plan.ranges.used, (field.column for field in plan.fields if not (field.unnamed and plan.header))))
    )
    fitting, misfits = [], []
    for line, row in rows:
        if least <= len(row) <= width or (len(row) > width and not _filled(row[width:])):
            fitting.append((line, row))
        elif _filled(row) and not COMMENT.match(row[0]) and row != ["\x1a"]:
            cause = f"the columns are out of line: it has {counted(len(row), 'cell')}, not {width}"
            misfits.append(
                (line, cause + (" (a separator inside a value needs quotes around it)" if len(row) > width else ""))
            )
    columns = [list(column) for column in zip_longest(*(row for _, row in fitting), fillvalue="")][:width]
    columns += [[""] * len(fitting)] * (width - len(columns))
    lines = np.array([line for line, _ in fitting], np.int64)
    return Batch([pa.array(column, pa.string()) for column in columns], lines, tuple(misfits))
