"""Reads and writes Thrift's compact protocol, in which Parquet keeps its footer, with no schema.

Every field survives the round trip, known or not. PyArrow must have accepted the bytes first.
"""

from io import BytesIO
from typing import Any

_TRUE, _FALSE, _BYTE, _I16, I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT, _UUID = range(1, 14)
_FIXED_BYTES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8, _UUID: 16}


class Struct(dict[int, Any]):
    """Values by field number. A field that is added needs its entry in `types`."""

    __slots__ = ("types",)
    types: dict[int, int]


class List(list[Any]):
    __slots__ = ("type",)
    type: int


def _read_unsigned(data: BytesIO) -> int:
    number = shift = 0
    while (byte := data.read(1)[0]) & 128:
        number |= (byte & 127) << shift
        shift += 7
    return number | byte << shift


def _read(data: BytesIO, type: int) -> Any:
    if type in (_I16, I32, _I64):
        number = _read_unsigned(data)
        return (number >> 1) ^ -(number & 1)
    if type == _STRUCT:
        return read_struct(data)
    if type in (_LIST, _SET):
        count, item_type = divmod(data.read(1)[0], 16)
        items = List(_read(data, item_type) for _ in range(_read_unsigned(data) if count == 15 else count))
        items.type = item_type
        return items
    return data.read(_read_unsigned(data) if type == _BINARY else _FIXED_BYTES[type])  # Parquet has no maps


def read_struct(data: BytesIO) -> Struct:
    struct, number = Struct(), 0
    struct.types = {}
    while header := data.read(1)[0]:
        step, type = divmod(header, 16)
        number = number + step if step else _read(data, _I16)
        struct.types[number] = type
        struct[number] = None if type in (_TRUE, _FALSE) else _read(data, type)  # a field's type holds its truth
    return struct


def _write_unsigned(out: bytearray, number: int) -> None:
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    out.append(number)


def _write(out: bytearray, type: int, value: Any) -> None:
    if type in (_I16, I32, _I64):
        _write_unsigned(out, (value << 1) ^ (value >> 63))
    elif type == _STRUCT:
        out += value if isinstance(value, bytes) else packed(value)
    elif type in (_LIST, _SET):
        out.append(min(len(value), 15) << 4 | value.type)
        if len(value) >= 15:
            _write_unsigned(out, len(value))
        for item in value:
            _write(out, value.type, item)
    else:
        if type == _BINARY:
            _write_unsigned(out, len(value))
        out += value


def packed(struct: Struct) -> bytes:
    """A struct inside it may be packed already."""
    out, last = bytearray(), 0
    for number, value in struct.items():
        type = struct.types[number]
        if 0 < number - last < 16:
            out.append((number - last) << 4 | type)
        else:
            out.append(type)
            _write(out, _I16, number)
        if value is not None:
            _write(out, type, value)
        last = number
    return bytes(out) + b"\0"
