"""From the rows of any table to a Database."""

import os
import re
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastgeo import _values as values
from fastgeo._core import sweep
from fastgeo._database import FAMILIES, Attribute, Boundaries, Codes, Database, take_addresses
from fastgeo._errors import clip
from fastgeo._sources import cells, row_ranges
from fastgeo._sources.plan import FieldPlan, Plan
from fastgeo._sources.report import Report, counted
from fastgeo._sources.row_ranges import Flags, RowRanges
from fastgeo._threads import map_in_order

_TYPE_WORDS = {"float64": "a number", "flag": "0 or 1", "bool": "true or false", "bytes": "hexadecimal"}
_OVERLAPS_LISTED = 5
COMMENT = re.compile(r"[\s\ufeff]*(#|;|//)")


class Batch(NamedTuple):
    """Some rows, where each came from, and the (line, cause) of any that did not fit the columns."""

    columns: list[pa.Array]
    lines: NDArray[np.int64]
    misfits: tuple[tuple[int, str], ...] = ()


class Style(NamedTuple):
    """How a kind of file writes its values."""

    name: str
    typed: bool = False  # its strings are text, whatever they look like
    decimal_commas: bool = False


class _Digest(NamedTuple):
    rows: RowRanges
    fields: list[tuple[Codes, pa.Array]]
    problems: list[tuple[int, str]]


def _is_filler(batch: Batch, rows: NDArray[np.intp], plan: Plan) -> Flags:
    """Which of these unreadable rows were never meant as data: empty rows, comments and repeated headers."""
    text = [cells.as_text(column.take(rows)) for column in batch.columns]
    text = [pc.ascii_trim_whitespace(column) for column in text]
    kinds = [reduce(pc.and_, (pc.match_substring_regex(column, "^[\\s\u00a0\ufeff\x1a]*$") for column in text))]
    kinds.append(pc.match_substring_regex(text[0], "^(#|;|//)"))
    if plan.header:
        names = (pc.ends_with(column, name.strip()) for column, name in zip(text, plan.header, strict=True))
        kinds.append(reduce(pc.and_, names))
    if plan.ranges.kind == "count":  # an RIR's file also has a version line, summaries and AS numbers
        kinds += [pc.equal(text[2], "asn"), pc.equal(text[3], "*"), pc.match_substring_regex(text[0], r"^[\d.]+$")]
    return reduce(pc.or_, kinds).to_numpy(zero_copy_only=False)


def _digest(plan: Plan, every_problem: bool, batch: Batch) -> _Digest:
    rows, checks = row_ranges.read(batch.columns, plan.ranges, batch.lines)
    failed = reduce(np.logical_or, (flags for flags, _ in checks))
    columns, problems = [batch.columns[field.column] for field in plan.fields], list(batch.misfits)
    if failed.any():
        suspects = np.flatnonzero(failed)
        for row in suspects[~_is_filler(batch, suspects, plan)][: None if every_problem else 1]:
            problems.append((batch.lines[row], next(cause(row) for flags, cause in checks if flags[row])))
        rows, columns = rows.only(~failed), [column.filter(~failed) for column in columns]
    return _Digest(rows, [values.Collector.encode(column) for column in columns], sorted(problems))


def read_field(field: FieldPlan, codes: Codes, found: pa.Array, style: Style) -> tuple[Attribute, Flags]:
    """The field with its type, and which of its codes (from 1) stood for cells that are not of that type."""
    wrong = np.zeros(len(found), np.bool)
    if found.type != pa.string() and field.type in (None, "int64", "float64", "flag", "bool"):
        kind, found = values.typed(found)
        if not field.markers and kind == (field.type or kind):
            return Attribute.intern(kind, found, codes), wrong
    text = found.cast(pa.string())
    text = values.without(
        text if style.typed or field.verbatim else pc.utf8_trim_whitespace(text), ("", *field.markers)
    )
    if field.type:
        kind, found, flags = values.convert(field.type, text)
        wrong = flags.to_numpy(zero_copy_only=False)
    else:
        kind, found = ("text", text) if style.typed else values.infer(field.name, text, style.decimal_commas)
    return Attribute.intern(kind, found, codes), wrong


def add_field(fields: dict[str, Attribute], name: str, attribute: Attribute) -> None:
    """A repeated name gets a number, so that no column is lost."""
    number, free = 1, name
    while free in fields:
        number += 1
        free = f"{name}_{number}"
    fields[free] = attribute


def presence_field(source_name: str, record_count: int) -> dict[str, Attribute]:
    """For a source with no fields: one that is true throughout, named after the file."""
    stem = re.sub(r"(\.(?!\d)\w{1,7})+$", "", os.path.basename(source_name))
    codes = np.minimum(np.arange(record_count + 1), 1).astype(np.uint32)
    return {"listed" if source_name.startswith("<") or not stem else stem: Attribute("bool", codes, pa.array([True]))}


def without_empty_records(database: Database) -> Database:
    """Makes gaps of a vendor's rows that say nothing. Unknown places are also put at 0, 0."""
    fields = database.fields
    names = [name for name in fields if name not in ("latitude", "longitude")]
    known = reduce(
        np.logical_or, (fields[name].codes != 0 for name in names), np.zeros(database.record_count + 1, np.bool)
    )
    for name in fields.keys() - names:
        known |= np.concatenate([[False], fields[name].values.to_numpy() != 0])[fields[name].codes]
    return database if known[1:].all() else database.renumbered(np.arange(len(known), dtype=np.uint32) * known)


def _flatten(rows: RowRanges, family: int, usable: Flags, report: Report) -> tuple[Boundaries, NDArray[np.int64]]:
    """The family's entries, whose records are row numbers from 1, and the pairs of lines that overlap."""
    chosen = usable & (rows.families == family)
    numbers = np.flatnonzero(np.concatenate([[True], chosen])).astype(np.uint32)
    firsts, lasts = (ends if chosen.all() else take_addresses(ends, chosen) for ends in (rows.firsts, rows.lasts))
    if sweep.is_sorted(firsts):
        order = np.arange(len(firsts))
    else:
        order = np.argsort(firsts["low"]) if family == 4 else np.lexsort((firsts["low"], firsts["high"]))
    starts, winners, overlaps = sweep.flatten(family, firsts, lasts, order)
    report.facts[f"ipv{family}_rows"] = len(firsts)
    return Boundaries(starts, numbers[winners]), np.sort(rows.lines[numbers[overlaps + 1] - 1], axis=1)


def _report_overlaps(overlaps: NDArray[np.int64], report: Report) -> None:
    report.facts["overlaps"] = len(overlaps)
    if not len(overlaps):
        return
    firsts = overlaps[np.lexsort(overlaps.T)[:_OVERLAPS_LISTED]]
    if report.options.strict:
        raise report.error(
            f"its range overlaps that of {report.unit} {firsts[0][0]}, which --strict refuses", firsts[0][1]
        )
    lines = ", ".join(f"{earlier} and {later}" for earlier, later in firsts)
    report.note(
        f"{counted(len(overlaps), 'overlap')}, won by the narrowest range and then the later row "
        f"({report.unit}s {lines}{', ...' if len(overlaps) > len(firsts) else ''})"
    )


def _collect(plan: Plan, batches: Iterable[Batch], report: Report) -> tuple[RowRanges, list[values.Collector]]:
    parts: list[list[NDArray[Any]]] = [[] for _ in RowRanges._fields]
    collectors = [values.Collector() for _ in plan.fields]
    for digest in map_in_order(partial(_digest, plan, report.options.skip_bad_rows), batches):
        for line, cause in digest.problems:
            report.bad_row(line, cause)
        for part, array in zip(parts, digest.rows, strict=True):
            part.append(array)
        for collector, encoded in zip(collectors, digest.fields, strict=True):
            collector.add(encoded)
    if not sum(map(len, parts[0])):
        skipped = report.facts.get("skipped_rows")
        raise report.error("it has no ranges" + (f"; every row was skipped, as {skipped[0]}" if skipped else ""))
    return RowRanges(*[np.concatenate(parts.pop(0)) for _ in RowRanges._fields]), collectors


def build(plan: Plan, batches: Iterable[Batch], style: Style, report: Report) -> Database:
    """The result has a record for each row, and has yet to be tidied."""
    rows, collectors = _collect(plan, batches, report)
    usable = ~row_ranges.settle_families(rows, report)
    fields: dict[str, Attribute] = {}

    def finish(work: tuple[FieldPlan, values.Collector]) -> tuple[Attribute, list[tuple[int, str]]]:
        field, (codes, found) = work[0], work[1].finish()
        attribute, wrong = read_field(field, codes, found, style)
        bad = np.flatnonzero(np.concatenate([[False], wrong])[codes]) if wrong.any() else ()
        wanted = _TYPE_WORDS.get(field.type or "", "a whole number")
        return attribute, [
            (
                row - 1,
                f"{field.name} is {clip(found[codes[row] - 1].as_py())}, not {wanted}; are the columns out of line?",
            )
            for row in bad[: None if report.options.skip_bad_rows else 1]
        ]

    finished = map_in_order(finish, zip(plan.fields, collectors, strict=True))
    for field, (attribute, problems) in zip(plan.fields, finished, strict=True):
        for row, cause in problems:
            if usable[row]:
                report.bad_row(rows.lines[row], cause)
            usable[row] = False
        if len(attribute.values) or not field.unnamed:
            add_field(fields, field.name, attribute)

    flattened = {family: _flatten(rows, family, usable, report) for family in FAMILIES}
    _report_overlaps(np.concatenate([overlaps for _, overlaps in flattened.values()]), report)
    if masked := int(np.count_nonzero(rows.had_host_bits)):
        first = rows.lines[np.argmax(rows.had_host_bits)]
        report.note(f"host bits were masked in {counted(masked, 'CIDR')} (first on {report.unit} {first})")
    if plan.layout is None and plan.header is None and fields and not report.options.names:
        report.note("the layout is unknown, so the fields are numbered; name them with --names A,B,...")
    report.facts["rows"] = int(np.count_nonzero(usable))
    report.facts["layout"] = f"{plan.layout.name} ({style.name})" if plan.layout else style.name

    families = {family: boundaries for family, (boundaries, _) in flattened.items()}
    database = Database(families, fields or presence_field(report.name, len(usable)), len(usable), [report.facts])
    return without_empty_records(database) if plan.layout and plan.layout.gaps else database
