"""Options that several commands share."""

import click

from fastgeo._cli import terminal
from fastgeo._index import Index

EXISTING_FILE = click.Path(exists=True, dir_okay=False)

index_option = click.option(
    "--index",
    "-i",
    "index_path",
    envvar="FASTGEO_INDEX",
    type=EXISTING_FILE,
    show_envvar=True,
    help="The index to search. Default: the bundled country data.",
)
fields_option = click.option("--fields", "-f", metavar="A,B", help="Only these fields, in this order.")
where_option = click.option(
    "--where", "-w", multiple=True, metavar="F=V", help="Keep F=V, F=V1,V2 or F!=V; F= is no value. Several mean AND."
)


def split_names(names: str) -> list[str]:
    return [name.strip() for name in names.split(",")]


def open_index(path: str | None, fields: str | None = None) -> Index:
    """With no path, the bundled data, which it announces."""
    index = Index.open(path) if path else Index.bundled()
    if not path:
        date = index.info["sources"][0]["date"]
        terminal.note(f"Using the bundled country data of {date} (nro.net, CC BY 4.0); --index gives other data.")
    return index.select(*split_names(fields)) if fields else index
