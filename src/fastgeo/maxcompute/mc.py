"""A MaxCompute UDF, written by fastgeo: an IPv4 address as a BIGINT, or NULL for anything else.

It stands alone, and runs on Python 2.7, 3.7 and 3.11.
"""
# mypy: ignore-errors

import re

from odps.udf import annotate

# No leading zeros: 010 is octal to some programs.
QUAD = r"\.".join([r"(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"] * 4)
# Logs also write 1.2.3.4:443 and ::ffff:1.2.3.4.
ADDRESS = re.compile("(::[fF]{4}:)?" + QUAD + r"(?::([0-9]{1,5}))?\Z")


@annotate("string->bigint")
class IPtoInt(object):  # noqa: UP004
    def evaluate(self, ip):
        match = None if ip is None else ADDRESS.match(ip.strip(" \t\n\v\f\r"))
        if match is None:
            return None
        mapped, a, b, c, d, port = match.groups()
        if port and (mapped or int(port) > 65535):
            return None
        return int(a) << 24 | int(b) << 16 | int(c) << 8 | int(d)
