"""Works out which columns of a table give its ranges."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from fastgeo._core.cells import Form
from fastgeo._errors import suggest
from fastgeo._schema import folded
from fastgeo._sources import cells
from fastgeo._sources.report import Report

_FILLER = "(?:ipv[46]|ip|v[46]|address|addr|range|network|net|integer|int|number|num|long|decimal|dec|hex|arg|str)*"
_ROLES = {
    "start": re.compile(f"{_FILLER}(?:start|from|first|begin|lower|low|min)(?:ing)?{_FILLER}"),
    "end": re.compile(f"{_FILLER}(?:end|to|last|stop|upper|high|max)(?:ing)?{_FILLER}"),
    "mask": re.compile("(?:sub)?(?:net)?mask(?:len|length|bits)?|prefix(?:len|length)|bits|cidr|prefix"),
    "network": re.compile(
        "(?:ipv[46]|ip)?(?:network|net|cidr|prefix|subnet|range|(?:net|cidr)?block)s?(?:address|id)?"
    ),
    "host": re.compile("(?:ipv[46]|ip)(?:address|addr)?s?|address|addr|host"),
    "neighbour": re.compile(".*(?:gateway|gw|router|dns|nexthop|server|wildcard).*"),
}
_ADDRESS_FORMS = (Form.SINGLE, Form.SPAN, Form.HOST_BITS)


def has_role(name: str, *roles: str) -> bool:
    squashed = re.sub(r"\W", "", folded(name))
    return any(_ROLES[role].fullmatch(squashed) for role in roles)


class Pair(NamedTuple):
    first: int
    second: int
    hexadecimal: bool = False


@dataclass(frozen=True)
class RangeColumns:
    """`second` holds the end, a netmask or prefix length, or an RIR's count; a "span" needs only `first`."""

    kind: Literal["span", "ends", "mask", "count"]
    pair: Pair
    copies: list[Pair] = field(default_factory=list)  # the same ends, spelt another way
    integers: bool = False

    @property
    def used(self) -> set[int]:
        return {column for pair in (self.pair, *self.copies) for column in pair[:2]}


class _Sample:
    """What the first rows hold, by column."""

    def __init__(self, header: list[str] | None, columns: list[list[str]], report: Report) -> None:
        self.columns, self.report, self.has_header = columns, report, header is not None
        self.names = header or [""] * len(columns)
        self.cells = [cells.parse(column, self.is_hex(number)) for number, column in enumerate(columns)]
        self.addresses = self.holding(*_ADDRESS_FORMS)
        self.integers = self.holding(Form.INTEGER, Form.ROUNDED)

    def is_hex(self, column: int) -> bool:
        return "hex" in self.names[column].lower()

    def holding(self, *forms: Form) -> list[int]:
        return [number for number, parsed in enumerate(self.cells) if parsed.share(*forms) >= 0.5]

    def named(self, *roles: str) -> list[int]:
        return [number for number, name in enumerate(self.names) if has_role(name, *roles)]

    def is_mask(self, column: int) -> bool:
        parsed = self.cells[column]
        low = parsed.firsts["low"][parsed.forms == Form.SINGLE]
        if len(low):
            hosts = low ^ 0xFFFFFFFF
            return bool(np.mean((hosts & (hosts + 1) == 0) & (low >> 24 == 255)) > 0.5)
        return has_role(self.names[column], "mask") and any(
            re.fullmatch(r"\s*/?\d{1,3}\s*", cell) for cell in self.columns[column]
        )

    def ascends(self, first: int, second: int) -> bool:
        return bool(cells.is_below(self.cells[second].firsts, self.cells[first].firsts).mean() <= 0.5)

    def agrees(self, first: int, second: int) -> bool:
        return not cells.differ(self.cells[first].firsts, self.cells[second].firsts).all()

    def span(self, column: int) -> RangeColumns:
        return RangeColumns("span", Pair(column, column, self.is_hex(column)), integers=column in self.integers)

    def ends(self, *pairs: tuple[int, int]) -> RangeColumns:
        """Text is the main spelling, as it names the family and survives a spreadsheet."""
        main, *copies = (
            Pair(*pair, self.is_hex(pair[0])) for pair in sorted(pairs, key=lambda pair: pair[0] in self.integers)
        )
        return RangeColumns("ends", main, copies, main.first in self.integers)

    def ambiguous(self, columns: list[int]) -> Exception:
        labels = [self.names[column] or str(column + 1) for column in columns]
        return self.report.error(
            f"the ranges could be in any of the columns {', '.join(map(repr, labels))}; "
            "name one, or a start and an end, with --address-columns"
        )


def _as_told(sample: _Sample, wanted: list[str]) -> RangeColumns:
    by_name = {str(number + 1): number for number in range(len(sample.names))}
    by_name |= {folded(name): number for number, name in enumerate(sample.names) if name}
    for name in wanted:
        if folded(name) not in by_name:
            known = [name for name in sample.names if name] or by_name
            raise sample.report.error(f"--address-columns: there is no column {name!r}; {suggest(name, known)}")
    first, *rest = (by_name[folded(name)] for name in wanted)
    if len(rest) > 1:
        raise sample.report.error("--address-columns takes one column, or a start and an end")
    if not rest:
        return sample.span(first)
    return RangeColumns("mask", Pair(first, rest[0])) if sample.is_mask(rest[0]) else sample.ends((first, rest[0]))


def _by_name(sample: _Sample) -> RangeColumns | None:
    # "from" and "to" may as well be dates or ports, and then the addresses stand in another column.
    def plausible(column: int) -> bool:
        name = sample.names[column]
        return column in sample.addresses or not sample.addresses or len(re.findall("ip|net|addr", name.lower())) > 0

    starts, ends = ([column for column in sample.named(role) if plausible(column)] for role in ("start", "end"))
    if not starts and len(ends) == 1 and len(networks := sample.named("network", "host")) == 1:
        starts = networks
    if not starts or not ends:
        return None
    if len(starts) != len(ends):
        raise sample.ambiguous(sorted(starts + ends))
    found = sample.ends(*zip(starts, ends, strict=True))
    if sum(column in sample.addresses for column in starts) > 1:
        raise sample.ambiguous(sorted(starts + ends))
    # geoip2-csv-converter can keep the CIDR beside its ends, and it alone names the family then.
    if folded(sample.names[starts[0]]).startswith("network") and "network" in map(folded, sample.names):
        network = list(map(folded, sample.names)).index("network")
        if network in sample.addresses:
            return RangeColumns("span", Pair(network, network), [found.pair, *found.copies])
    return found


def _among_addresses(sample: _Sample) -> RangeColumns:
    masks = [column for column in range(len(sample.names)) if column and sample.is_mask(column)]
    left_out = {*masks, *sample.named("neighbour")}
    candidates = [column for column in sample.addresses if column not in left_out] or sample.addresses
    spans = [column for column in candidates if sample.cells[column].share(Form.SPAN, Form.HOST_BITS)]
    if not sample.has_header and candidates[:2] == [2, 3] and not spans:
        twins = sample.integers[:2] == [0, 1] and (sample.agrees(0, 2) or sample.cells[0].share(Form.ROUNDED))
        if twins or len(sample.names) == 9:
            return sample.ends((2, 3), (0, 1))
    if not sample.has_header and spans == [2] and sample.integers[:2] == [0, 1] and sample.agrees(0, 2):
        return sample.ends((0, 1))  # IP2Location's ASN file, whose CIDR may cover only part of the range
    named = [column for column in sample.named("network", "host") if column in candidates]
    for choice in (candidates, spans, named):
        if len(choice) == 1:
            if masks and choice != spans:
                return RangeColumns("mask", Pair(choice[0], masks[0]))
            if choice == [1] and not sample.has_header and not spans and _is_garbled(sample, 0):
                return sample.ends((0, 1))
            if choice == [0] and not sample.has_header and not spans and _is_garbled(sample, 1):
                return sample.ends((0, 1))
            return sample.span(choice[0])
    if len(candidates) == 2 and not spans and not named and candidates[1] == candidates[0] + 1:
        return sample.ends((candidates[0], candidates[1]))
    raise sample.ambiguous(candidates)


def looks_like_address(cell: str) -> bool:
    return bool(re.fullmatch(r"\s*(\d+(\.\d+){2,}\S*|[0-9a-fA-F]*(::|(:[0-9a-fA-F]+){3})\S*|\d{10,})\s*", cell))


def _is_garbled(sample: _Sample, column: int) -> bool:
    """Mistyped ends must be refused, not taken for a field beside a list of single addresses."""
    return column < len(sample.columns) and any(map(looks_like_address, sample.columns[column]))


def _among_integers(sample: _Sample) -> RangeColumns | None:
    pairs = [(column, column + 1) for column in sample.integers if column + 1 in sample.integers]
    # Small numbers are ids, ports or counts, unless nothing else is on offer at the front of a bare file.
    large = [
        pair for pair in pairs if _reaches_public_space(sample, pair[1]) and _reaches_public_space(sample, pair[0])
    ]
    ascending = [pair for pair in large if sample.ascends(*pair)] or large
    if len(ascending) > 1:
        raise sample.ambiguous(sorted({column for pair in ascending for column in pair}))
    if ascending or (pairs[:1] == [(0, 1)] and not sample.has_header):
        return sample.ends((ascending or pairs)[0])
    named = [column for column in sample.named("host") if column in sample.integers]
    return sample.span(named[0]) if len(named) == 1 else None


def _reaches_public_space(sample: _Sample, column: int) -> bool:
    parsed = sample.cells[column]
    large = (parsed.firsts["low"] >= 2**24 - 1) | (parsed.firsts["high"] > 0)
    return bool(((parsed.forms == Form.INTEGER) & large).any() or parsed.share(Form.ROUNDED))


def _by_appearance(sample: _Sample) -> RangeColumns | None:
    """No column is mostly valid. Choosing the likely ones lets the first bad row be named."""
    likely = [number for number, column in enumerate(sample.columns) if any(map(looks_like_address, column))]
    likely = sample.named("network", "host")[:1] or likely[:2]
    if len(likely) == 2:
        return sample.ends((likely[0], likely[1]))
    return sample.span(likely[0]) if likely else None


def find(header: list[str] | None, columns: list[list[str]], report: Report) -> RangeColumns:
    """Chooses from the header and the first rows. Raises SourceError unless just one choice makes sense."""
    sample = _Sample(header, columns, report)
    if report.options.address_columns:
        return _as_told(sample, report.options.address_columns)
    found = _by_name(sample)
    found = found or (_among_addresses(sample) if sample.addresses else _among_integers(sample))
    found = found or _by_appearance(sample)
    if found is None:
        raise report.error(
            "no column holds IP ranges; give CIDRs, or a start and an end, or name the columns with --address-columns"
        )
    return found
