"""Turn IP addresses into places and networks. Start with `Index`."""

from importlib import import_module
from types import ModuleType

from fastgeo._addresses import ip_to_int, parse_ipv4
from fastgeo._errors import Error, IndexFileError, InvalidAddress, SourceError
from fastgeo._index import Index
from fastgeo._matches import Matches

__all__ = ["Error", "Index", "IndexFileError", "InvalidAddress", "Matches", "SourceError", "ip_to_int", "parse_ipv4"]

_ADAPTERS = ("duckdb", "dynamodb", "maxcompute", "pandas", "polars", "spark")


def __getattr__(name: str) -> ModuleType:
    """Lets `fastgeo.pandas` work without an import of its own, and cost nothing until then."""
    if name in _ADAPTERS:
        return import_module(f"fastgeo.{name}")
    raise AttributeError(f"module 'fastgeo' has no attribute {name!r}")
