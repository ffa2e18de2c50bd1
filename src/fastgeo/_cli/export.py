"""`fastgeo export`"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click
import pyarrow as pa

from fastgeo._atomic import replacing
from fastgeo._cli import options, terminal
from fastgeo._database import FAMILIES
from fastgeo._exports.formats import FORMATS
from fastgeo._exports.tables import narrowed
from fastgeo._sources.report import counted

_CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}


def _format_named_by(output: str | None) -> str:
    if output is None:
        return "csv"
    path = Path(output.lower())
    suffix = Path(path.stem).suffix if path.suffix in _CODECS else path.suffix
    for name, kind in FORMATS.items():
        if suffix in kind.suffixes:
            return name
    raise click.UsageError(f"the name {output!r} does not show the format; give --format {'|'.join(FORMATS)}")


def refuse_to_overwrite(output: str | None, *index_paths: str) -> None:
    if output and os.path.exists(output) and any(os.path.samefile(output, path) for path in index_paths):
        raise click.UsageError(f"{output!r} is the index being read; write to another file")


@contextmanager
def destination(output: str | None) -> Iterator[BinaryIO]:
    """Standard output, or a file that is replaced whole, and compressed if its name says so."""
    if output in (None, "-"):
        yield sys.stdout.buffer
        return
    codec = _CODECS.get(Path(output).suffix.lower())
    with replacing(output) as file, pa.CompressedOutputStream(file, codec) if codec else file as stream:
        yield stream


@click.command("export")
@click.argument("index_path", metavar="INDEX", type=options.EXISTING_FILE)
@click.option("--output", "-o", type=click.Path(dir_okay=False), help="The file to write. Default: standard output.")
@click.option("--format", "format_name", type=click.Choice(list(FORMATS)), help="Default: by -o's name, or else csv.")
@options.where_option
@click.option("--family", type=click.Choice(FAMILIES), help="Only IPv4, or only IPv6.")
@options.fields_option
@click.option("--database-type", metavar="NAME", help="What an .mmdb calls itself, for readers that check.")
def command(
    index_path: str,
    output: str | None,
    format_name: str | None,
    where: tuple[str, ...],
    family: int | None,
    fields: str | None,
    database_type: str | None,
) -> None:
    """Write an index's ranges as CSV, JSON lines, Parquet, CIDRs or .mmdb.

    Building from an export gives the same answers. If no range matches, writes nothing and exits with 1.

    \b
    fastgeo export all.fgeo -o all.mmdb
    fastgeo export all.fgeo --where country_code=CN,RU --family 4 --format cidr
    """
    output = None if output == "-" else output
    refuse_to_overwrite(output, index_path)
    format_name = format_name or _format_named_by(output)
    kind = FORMATS[format_name]
    if not kind.is_text and output is None and sys.stdout.isatty():
        raise click.UsageError(f"{format_name} is not text; name a file with -o")
    if family and kind.only_family not in (None, family):
        raise click.UsageError(f"{format_name} holds only IPv{kind.only_family}; try --format csv")
    if database_type and format_name != "mmdb":
        raise click.UsageError("--database-type is only for .mmdb files")
    index = options.open_index(index_path, fields)
    if "network" in index.fields:
        raise click.UsageError("a range may hold many networks, so network is no column; --format cidr lists them")

    matching = index._database(where)
    database = narrowed(matching, family or kind.only_family)
    count = sum(map(database.range_count, FAMILIES))
    if not family and (left_out := sum(map(matching.range_count, FAMILIES)) - count):
        terminal.note(f"{format_name} holds only IPv{kind.only_family}, which leaves out {counted(left_out, 'range')}")
    if not count:
        terminal.note("no range matches, so nothing was written")
        sys.exit(1)
    with destination(output) as file:
        kind.write(database, file, **({"database_type": database_type} if database_type else {}))
    if output:
        terminal.note(f"wrote {counted(count, 'range')} to {output} as {format_name}")
