"""Opens compressed streams, known by their first bytes."""

from typing import Any, BinaryIO

_MAGICS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ\0": "xz"}
_MAGICS |= {b"BZh%d" % level: "bzip2" for level in range(1, 10)}


def compression_of(head: bytes) -> str | None:
    return next((name for magic, name in _MAGICS.items() if head.startswith(magic)), None)


def decompressing(stream: Any, compression: str) -> BinaryIO:
    """A reader of the stream's content. Damage raises OSError or one of `decompression_errors()`."""
    reader: Any
    if compression == "gzip":
        from isal import igzip

        reader = igzip.GzipFile(fileobj=stream, mode="rb")  # type: ignore[no-untyped-call]
    elif compression == "xz":
        import lzma

        reader = lzma.LZMAFile(stream)  # noqa: SIM115
    elif compression == "bzip2":
        import bz2

        reader = bz2.BZ2File(stream)
    else:
        import pyarrow as pa

        reader = pa.CompressedInputStream(stream, compression)
    return reader


def decompression_errors() -> tuple[Any, ...]:
    import lzma
    import zlib

    from isal import isal_zlib

    return EOFError, lzma.LZMAError, zlib.error, isal_zlib.error
