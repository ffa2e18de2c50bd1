"""The index argument of the commands that copy an index into a cloud table."""

import click

from fastgeo._cli import options
from fastgeo._core.fields import RANGE_FIELDS
from fastgeo._index import Index

index_argument = click.argument("index_path", metavar="INDEX", type=options.EXISTING_FILE)


def open_stored(path: str, fields: str | None) -> Index:
    """Refuses the fields that only a lookup can work out."""
    # Checking reads the whole file. A second map keeps its search tables, which go unused, out of memory.
    Index.open(path).close()
    index = Index.open(path, verify=False)
    if fields:
        index = index.select(*options.split_names(fields))
    if derived := [name for name in index.fields if name in RANGE_FIELDS]:
        raise click.UsageError(f"leave {derived[0]} out of --fields; the table has its own columns for a range's ends")
    return index
