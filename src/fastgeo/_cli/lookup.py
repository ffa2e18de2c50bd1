"""`fastgeo lookup`"""

import json
import math
import sys
from collections.abc import Iterator

import click

from fastgeo._cli import options, terminal
from fastgeo._errors import clip


def address_batches(addresses: tuple[str, ...]) -> Iterator[list[str]]:
    """The arguments, or the lines of standard input as they arrive."""
    if addresses:
        yield list(addresses)
        return
    rest = b""
    while chunk := sys.stdin.buffer.read1(1 << 20):  # type: ignore[union-attr]
        whole, _, rest = (rest + chunk).rpartition(b"\n")
        yield [line for line in map(str.strip, whole.decode("utf-8-sig", "replace").split("\n")) if line]
    if rest.strip():
        yield [rest.decode("utf-8-sig", "replace").strip()]


def json_line(record: dict[str, object]) -> str:
    finite = {name: None if value in (math.inf, -math.inf) else value for name, value in record.items()}
    text = json.dumps(finite, ensure_ascii=False, default=bytes.hex)
    return text if text.isprintable() else json.dumps(finite, default=bytes.hex)


@click.command("lookup")
@click.argument("addresses", nargs=-1)
@options.index_option
@options.fields_option
@click.option("--json", "as_json", is_flag=True, help="One flat JSON object a line, in place of a table.")
def command(addresses: tuple[str, ...], index_path: str | None, fields: str | None, as_json: bool) -> None:
    """Show the range and fields of each address.

    With no ADDRESSES, reads one a line from standard input. Exits with 1 if none was found,
    and with 2 if any is not an address.

    \b
    fastgeo lookup 8.8.8.8 2001:4860::1
    cut -d' ' -f1 access.log | fastgeo lookup --index ipdata.fgeo --fields city --json
    """
    index = options.open_index(index_path, fields)
    if not fields:
        index = index.select("range_start", "range_end", *index.fields)
    names = index.fields
    key = "ip"
    while key in names:
        key = "query_" + key
    miss = dict.fromkeys(names)
    header: list[list[object]] = [[key, *names]]
    any_found = any_invalid = False
    for batch in filter(None, address_batches(addresses)):
        matches = index.lookup_many(batch, errors="coerce")
        if as_json:
            click.echo(
                "\n".join(json_line({key: ip, **(record or miss)}) for ip, record in zip(batch, matches, strict=True))
            )
        else:
            absent = ["-"] * len(names)
            rows = [[ip, *(record.values() if record else absent)] for ip, record in zip(batch, matches, strict=True)]
            click.echo(terminal.table(header + rows))
            header = []
        for row in matches.invalid.nonzero()[0]:
            terminal.note(f"Error: {clip(batch[row])} is not an IP address")
            any_invalid = True
        any_found |= bool(matches.found.any())
    sys.exit(2 if any_invalid else 0 if any_found else 1)
