"""Times every call, container and output at every size, and lists the paths furthest from the fast case.

    PYTHONPATH=tools python benchmarks/survey.py [LARGEST_BATCH]

Each axis is varied alone from the fast case: Arrow text of IPv4 hits, on DB-IP City, to one field as Arrow.
"""

import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import workloads
from fetch_data import package
from inputs import DRESSES, containers, mixed

import fastgeo

SIZES = [1, 10, 1000, 1_000_000, 50_000_000]
OBJECTS_AT_MOST = 1_000_000  # an object a row would need tens of gigabytes beyond this


def indexes():
    ten = [{"net": f"{octet}.0.0.0/8", "name": str(octet)} for octet in range(1, 11)]
    rows = np.arange(100_000)
    wide = {"start": rows * 40_000, "end": rows * 40_000 + 39_999}
    wide |= {f"f{n}": pa.array(rows % (n * 50 + 2)).cast(pa.string()) if n % 2 else rows % (n + 2) for n in range(80)}
    return {
        "country": fastgeo.Index.bundled(),
        "ASN": fastgeo.Index.open(workloads.index_path(package("asn") / "asn-ipv4.csv")),
        "ten ranges": fastgeo.Index.build(ten),
        "80 fields": fastgeo.Index.build(pa.table(wide)),
    }


def paths(size, city, others):
    """Yields a name, the values that each row gets, and a call whose answer must have `size` rows."""
    text, sixes = (workloads.text(family, "by range")[:size] for family in (4, 6))
    parts = text, sixes, mixed(text, sixes)[0]
    text, sixes, both = (pa.concat_arrays([part] * (size // len(part))) for part in parts)
    view, few = city.select("city"), size <= OBJECTS_AT_MOST

    def arrow(index, ips):
        return lambda: index.lookup_many(ips, "coerce").to_arrow()

    yield "the fast case", 1, arrow(view, text)
    for name, make in containers(4).items():
        if few or name.startswith(("Arrow l", "Arrow v", "Polars S", "NumPy uint", "NumPy int")):
            yield f"from {name}", 1, arrow(view, make(text))
    for name, dress in DRESSES.items():
        yield f"with {name}", 1, arrow(view, dress(text, 4))
    yield "IPv6", 1, arrow(view, sixes)
    yield "mixed families", 1, arrow(view, both)
    yield "misses", 1, arrow(view, pa.repeat("10.20.30.40", size))
    yield "sorted", 1, arrow(view, text.take(pc.sort_indices(fastgeo.parse_ipv4(text).data)))
    for name, index in {"city": city, **others}.items():
        if few or len(index.fields) < 10:
            yield f"all fields of {name}", len(index.fields), arrow(index, text)
    yield "to found", 1, lambda: view.lookup_many(text).found
    yield "to an object array", 1, lambda: view.lookup_many(text)["city"]
    yield "to a masked array", 1, lambda: city.lookup_many(text)["latitude"]
    yield "to pandas", 1, lambda: view.lookup_many(text).to_pandas()
    yield "to Polars", 1, lambda: view.lookup_many(text).to_polars()
    yield "parse_ipv4", 1, lambda: fastgeo.parse_ipv4(text)
    if few:
        yield "to dicts", 1, lambda: list(view.lookup_many(text))
        yield (
            "the first call after open",
            1,
            lambda: arrow(fastgeo.Index.open(city.info["path"], verify=False).select("city"), text)(),
        )
        for field in ("network", "range_start"):
            yield f"to {field} as Arrow", 1, arrow(city.select(field), text)
            yield f"to {field} as objects", 1, lambda field=field: city.select(field).lookup_many(text)[field]
        ips = text.to_pylist()
        yield "from a generator", 1, lambda: view.lookup_many(iter(ips)).to_arrow()
        yield "lookup in a loop", 1, lambda: list(map(view.lookup, ips))
        yield "`in` in a loop", 1, lambda: [ip in city for ip in ips]
        yield "ip_to_int in a loop", 1, lambda: list(map(fastgeo.ip_to_int, ips))


def best_seconds(call, size):
    times, deadline = [], time.perf_counter() + 0.05
    while len(times) < 3 or time.perf_counter() < deadline:
        started = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - started)
        assert len(answer) == size
    return min(times)


def main(largest):
    city, others = workloads.city(4, 6), indexes()
    for size in (size for size in SIZES if size <= largest):
        costs = {name: best_seconds(call, size) / size / values for name, values, call in paths(size, city, others)}
        print(f"\n{size:,} addresses: nanoseconds a value, and times the fast case")
        for name in sorted(costs, key=costs.get, reverse=True):
            print(f"{costs[name] * 1e9:12.1f} {costs[name] / costs['the fast case']:8.1f}x  {name}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else SIZES[-1])
