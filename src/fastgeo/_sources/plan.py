"""Decides, from a table's header and first rows, what each of its columns is."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from fastgeo._core.fields import TYPES
from fastgeo._schema import COMMON_TYPES, folded
from fastgeo._sources import layouts, range_columns
from fastgeo._sources.layouts import Layout
from fastgeo._sources.options import MAX_FIELDS
from fastgeo._sources.range_columns import RangeColumns
from fastgeo._sources.report import Report, counted

SAMPLE_ROWS = 200


class FieldPlan(NamedTuple):
    column: int
    name: str
    type: str | None = None  # None leaves it to the cells
    markers: tuple[str, ...] = ()
    verbatim: bool = False  # keeps the spaces around its text
    unnamed: bool = False  # is dropped if it turns out to be empty


@dataclass(frozen=True)
class Plan:
    header: list[str] | None
    width: int
    ranges: RangeColumns
    fields: list[FieldPlan]
    layout: Layout | None


def field_plan(column: int, name: str, layout: Layout | None, raw: bool) -> FieldPlan:
    """A header cell may declare its column's type, as in `zip:text`."""
    name = " ".join(name.replace("\0", " ").split())
    stem, _, declared = name.rpartition(":")
    if stem and declared in TYPES:
        return FieldPlan(column, stem, declared, verbatim=True)
    if not name:
        return FieldPlan(column, f"field_{column + 1}", unnamed=True)
    if layout is None or (raw and layout.name != "ipdata"):
        return FieldPlan(column, name)
    known = layout.common_names().get(folded(name)) or next(
        (own for own in COMMON_TYPES if folded(own) == folded(name)), None
    )
    if known is None:
        return FieldPlan(column, name, None, layout.unknown)
    return FieldPlan(column, known, COMMON_TYPES.get(known, "text"), layouts.markers(layout, known))


def make(header: list[str] | None, columns: list[list[str]], report: Report, head: str = "") -> Plan:
    """`columns` holds the first rows as text, and `head` the start of a text file."""
    options, width = report.options, len(columns)
    if width > MAX_FIELDS:
        raise report.error(f"it has {width:,} columns, and the limit is {MAX_FIELDS:,}")
    names = options.names if options.names and len(options.names) == width else header
    layout = layouts.RIR if re.search(layouts.RIR.mark, head) else None
    where = (layout and layout.fixed) or range_columns.find(names, columns, report)
    if layout is None and not options.names:
        layout = (
            layouts.by_header(dict(zip(header, columns, strict=True)))
            if header
            else layouts.by_shape(where, columns, head)
        )

    field_columns = [column for column in range(width) if column not in where.used]
    if options.names and len(options.names) != width:
        if len(options.names) != len(field_columns):
            raise report.error(
                f"--names gives {counted(len(options.names), 'name')}, "
                f"but there are {counted(len(field_columns), 'field')} in {counted(width, 'column')}"
            )
        given = options.names
    elif names:
        given = [names[column] for column in field_columns]
    elif layout:
        given = [own for own, _, _ in layout.columns()]
        if layout.short_rows:  # later rows may be fuller than the first ones
            width = len(where.used) + len(given)
            field_columns = [column for column in range(width) if column not in where.used]
    else:
        given = [""] * len(field_columns)
    fields = [field_plan(column, name, layout, options.raw) for column, name in zip(field_columns, given, strict=False)]
    if not (names or layout or options.names):
        fields = [field._replace(name=f"field_{number}") for number, field in enumerate(fields, 1)]
    if layout is layouts.RIR:
        fields = [field._replace(unnamed=field.column > 6) for field in fields if field.name != "type"]
    if layout and (date := re.search(layout.date, head)) and layout.date:
        report.facts["date"] = "-".join(date.groups())
    if layout and options.raw:
        layout = replace(layout, gaps=False) if layout is not layouts.RIR else layout
    return Plan(header, width, where, fields, layout)
