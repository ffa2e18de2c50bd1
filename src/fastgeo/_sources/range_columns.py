"""Works out which columns of a table give its ranges."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fastgeo._core.cells import Form
from fastgeo._errors import suggest
from fastgeo._schema import folded
from fastgeo._sources import cells
from fastgeo._sources.report import Report

_FILLER = "(?:ipv[46]|ip|v[46]|address|addr|range|network|net|integer|int|number|num|long|decimal|dec|hex|arg|str)*"
_SIDE = "(?:src|source|dst|dest|destination|client|local|remote|public|private|internal|external|old|new)?"
_ROLES = {
    "start": re.compile(f"{_FILLER}(?:start|from|first|begin|lower|low|min)(?:ing)?{_FILLER}"),
    "end": re.compile(f"{_FILLER}(?:end|to|last|stop|upper|high|max)(?:ing)?{_FILLER}"),
    "mask": re.compile("(?:(?:sub)?(?:net)?mask|cidr|prefix)(?:len|length|bits|suffix)?|(?:subnet|network)?bits"),
    "network": re.compile(
        "(?:ipv[46]|ip)?(?:network|net|cidr|prefix|subnet|range|(?:net|cidr)?block)s?(?:address|id)?"
    ),
    "host": re.compile(f"{_SIDE}(?:(?:ipv[46]|ip)(?:address|addr)?s?|address|addr|host)"),
    "side": re.compile(_SIDE[:-1]),
    "neighbour": re.compile(".*(?:gateway|gw|router|dns|nexthop|server|wildcard).*"),
}
_ONE_ADDRESS = r"(\d+(\.[\d*x]+){2,}+|\d+\.(\*|\d+/\d)|[0-9a-fA-F]*(::|(:[0-9a-fA-F]+){3}))\S*+"
_ADDRESS_LIKE = re.compile(rf"{_ONE_ADDRESS}([\s,;\u2013-]++(to )?{_ONE_ADDRESS})*+|\d{{10,}}")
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
    """`second` holds the end, a netmask or prefix length, a wildcard mask or an RIR's count. A "span" has none."""

    kind: Literal["span", "ends", "mask", "wildcard", "count"]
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
        self.integers = [column for column in self.holding(Form.INTEGER, Form.ROUNDED) if column not in self.addresses]

    def is_hex(self, column: int) -> bool:
        return "hex" in self.names[column].lower()

    def holding(self, *forms: Form) -> list[int]:
        return [number for number, parsed in enumerate(self.cells) if parsed.share(*forms) >= 0.5]

    def named(self, *roles: str) -> list[int]:
        return [number for number, name in enumerate(self.names) if has_role(name, *roles)]

    def is_all(self, column: int, pattern: str) -> bool:
        filled = list(filter(None, map(str.strip, self.columns[column])))
        return bool(filled) and all(re.fullmatch(pattern, cell) for cell in filled)

    def is_wildcard(self, column: int) -> bool:
        """Inverted netmasks, as in a router's access list. Only the name tells what 0.0.0.0 means."""
        name = self.names[column].lower()
        if "wildcard" in name:
            return column in self.addresses
        return "mask" in name and self.is_all(column, r"0\.[\d.]+") and not self.is_all(column, r"[0.]+")

    def as_networks(self, column: int, mask: int) -> cells.Cells:
        """The distinct pairs of cells, read as CIDRs."""
        pairs = zip(self.columns[column], self.columns[mask], strict=True)
        return cells.parse(list({f"{address.strip()}/{bits.strip(' /')}" for address, bits in pairs}))

    def doubt_about(self, column: int, mask: int) -> str | None:
        """Why the rows might be single hosts in spite of their masks."""
        networks = self.as_networks(column, mask)
        merged = networks.firsts[networks.forms == Form.HOST_BITS].tolist()
        if merged and not self.has_header and mask in self.integers:
            return f"column {mask + 1} could be prefix lengths, but not every address starts its network"
        if has_role(self.names[column], "host") and len(set(merged)) < len(merged):
            return "several addresses share a network"
        return None

    def masked(self, column: int, mask: int) -> RangeColumns:
        return RangeColumns("wildcard" if self.is_wildcard(mask) else "mask", Pair(column, mask))

    def is_mask(self, column: int) -> bool:
        """Netmasks, or prefix lengths. Unnamed, they are told from ends and plain numbers by their values."""
        parsed = self.cells[column]
        if self.is_wildcard(column) or self.is_all(column, r"/\d{1,3}"):
            return True
        is_length = folded(self.names[column]) in ("len", "length") and has_role(self.names[column - 1], "network")
        if is_length or has_role(self.names[column], "mask"):
            return any(re.fullmatch(r"\s*(/?\d{1,3}|255\.[\d.]+)\s*", cell) for cell in self.columns[column])
        if column in self.addresses:  # one mistyped netmask must not turn the others into ends
            hosts = parsed.firsts["low"][parsed.forms == Form.SINGLE] ^ 0xFFFFFFFF
            masks = hosts[(hosts & (hosts + 1) == 0) & (hosts < 2**24)]
            return bool(2 * len(masks) >= len(hosts) and (masks > 1).any())
        if self.has_header or column != 1 or column not in self.integers or 0 not in self.holding(Form.SINGLE):
            return False
        networks = self.as_networks(0, 1)
        all_usual = networks.share(Form.SPAN, Form.HOST_BITS) == 1 and parsed.firsts["low"].min() >= 8
        return bool(all_usual) or networks.share(Form.SPAN) >= 0.5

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
    return sample.masked(first, rest[0]) if sample.is_mask(rest[0]) else sample.ends((first, rest[0]))


def _by_name(sample: _Sample) -> RangeColumns | None:
    # "from" and "to" may as well be dates or ports, and then the addresses stand in another column.
    def plausible(column: int) -> bool:
        name = sample.names[column]
        return column in sample.addresses or not sample.addresses or len(re.findall("ip|net|addr", name.lower())) > 0

    starts, ends = ([column for column in sample.named(role) if plausible(column)] for role in ("start", "end"))
    if not ends and any(column in sample.addresses for column in starts):  # bad ends must not pass for a field
        ends = sample.named("end")[:1]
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


def _is_tutorial(sample: _Sample, candidates: list[int]) -> bool:
    """Integers, then the same ends dotted. With nine columns it is that file even if they disagree."""
    if sample.has_header or candidates[:2] != [2, 3]:
        return False
    twins = sample.integers[:2] == [0, 1] and (sample.agrees(0, 2) or sample.cells[0].share(Form.ROUNDED) > 0)
    return twins or len(sample.names) == 9


def _among_addresses(sample: _Sample) -> RangeColumns:
    masks = [column for column in range(not sample.has_header, len(sample.names)) if sample.is_mask(column)]
    left_out = {*masks, *sample.named("neighbour")}
    candidates = [column for column in sample.addresses if column not in left_out] or sample.addresses
    named = [column for column in sample.named("network", "host", "side") if column in candidates]
    is_span = {column: sample.cells[column].forms >= Form.SPAN for column in candidates}
    spans = [column for column in candidates if is_span[column].any()]
    first = candidates[0]
    if _is_tutorial(sample, candidates) and not spans:
        return sample.ends((2, 3), (0, 1))
    # Among ends, a CIDR may stand in the first column if the second is left empty.
    if candidates == [first, first + 1] and not named and not sample.cells[first + 1].forms[is_span[first]].any():
        return sample.ends((first, first + 1))
    choice = next((choice[0] for choice in (candidates, spans, named) if len(choice) == 1), None)
    if choice is None:
        raise sample.ambiguous(candidates)
    if masks and choice not in masks and (choice not in spans or sample.cells[choice].share(Form.SINGLE)):
        mask = min(masks, key=sample.is_wildcard)
        if doubt := sample.doubt_about(choice, mask):
            raise sample.report.error(
                f"{doubt}; say --address-columns {choice + 1} for single hosts, "
                f"or --address-columns {choice + 1},{mask + 1} for their networks"
            )
        return sample.masked(choice, mask)
    # Mistyped ends must be refused, not taken for a field beside a list of single addresses.
    if not sample.has_header and not spans and choice < 2 <= len(sample.columns):
        garbled = any(map(looks_like_address, sample.columns[1 - choice]))
        return sample.ends((0, 1)) if garbled else sample.span(choice)
    return sample.span(choice)


def looks_like_address(cell: str) -> bool:
    return bool(_ADDRESS_LIKE.fullmatch(cell.strip()))


def _among_integers(sample: _Sample) -> RangeColumns | None:
    pairs = [(column, column + 1) for column in sample.integers if column + 1 in sample.integers]
    # Small numbers are ids, ports or counts, unless nothing else is on offer at the front of a bare file.
    large = [
        pair for pair in pairs if _reaches_public_space(sample, pair[1]) and _reaches_public_space(sample, pair[0])
    ]
    ascending = [pair for pair in large if sample.ascends(*pair)] or large
    if len(ascending) > 1 and (sample.has_header or ascending[0] != (0, 1)):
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
