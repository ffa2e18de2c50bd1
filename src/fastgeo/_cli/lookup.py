"""`fastgeo lookup`"""

import click

from fastgeo._cli import answering, options


@click.command("lookup")
@click.argument("addresses", nargs=-1)
@options.index_option
@options.fields_option
@answering.json_option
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

    def look_up(batch: list[str]) -> tuple[answering.Records, list[str]]:
        matches = index.lookup_many(batch, errors="coerce")
        return list(matches), [batch[row] for row in matches.invalid.nonzero()[0]]

    answering.answer(addresses, look_up, as_json, index.fields)
