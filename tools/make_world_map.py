"""Writes the map for `fastgeo top --html` from Natural Earth's public-domain countries. Needs npm.

python tools/make_world_map.py
"""

import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

import numpy as np

TARGET = Path(__file__).parent.parent / "src/fastgeo/_data/world.json"
SCALE = 360  # makes the map about 2,000 units wide, so whole numbers are fine enough
DOT = "m-8 0a8 8 0 1 0 16 0a8 8 0 1 0-16 0z"
# These have no ISO number. Databases give their addresses these codes.
UNNUMBERED = {"Kosovo": "XK", "N. Cyprus": "CY", "Somaliland": "SO"}


def read_package(package: str, *names: str) -> list:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["npm", "pack", "--silent", package], cwd=folder, text=True).strip()
        with tarfile.open(Path(folder) / archive) as tar:
            return [json.load(tar.extractfile(f"package/{name}")) for name in names]


def project(ring: np.ndarray) -> np.ndarray:
    """Equal Earth (Šavrič, Patterson and Jenny, 2018). A ring across the date line stays whole, in the east."""
    longitude, latitude = np.radians(ring).T
    if np.ptp(longitude) > 1.9 * np.pi:
        longitude = longitude % (2 * np.pi)
    angle = np.arcsin(np.sqrt(3) / 2 * np.sin(latitude))
    height = np.polynomial.Polynomial([0, 1.340264, 0, -0.081106, 0, 0, 0, 0.000893, 0, 0.003796])
    x = 2 / np.sqrt(3) * longitude * np.cos(angle) / height.deriv()(angle)
    return np.rint(np.column_stack([x, -height(angle)]) * SCALE).astype(int)


def countries_in(topology: dict, codes: dict[str, str]) -> dict[str, tuple[str, list[np.ndarray]]]:
    """Each country's name and projected rings, from TopoJSON."""
    transform = topology["transform"]
    arcs = [np.cumsum(arc, axis=0) * transform["scale"] + transform["translate"] for arc in topology["arcs"]]
    countries = {}
    for shape in sorted(topology["objects"]["countries"]["geometries"], key=lambda shape: "id" not in shape):
        name = shape["properties"]["name"]
        code = codes.get(shape.get("id")) or UNNUMBERED.get(name)
        if code in (None, "AQ"):
            continue
        polygons = shape["arcs"] if shape["type"] == "MultiPolygon" else [shape["arcs"]]
        countries.setdefault(code, (name, []))[1].extend(
            project(np.concatenate([arcs[arc] if arc >= 0 else arcs[~arc][::-1] for arc in ring]))
            for polygon in polygons
            for ring in polygon
        )
    return countries


def outline(ring: np.ndarray) -> str:
    steps = " ".join(f"{x} {y}" for x, y in np.diff(ring, axis=0) if x or y).replace(" -", "-")
    return f"M{ring[0, 0]} {ring[0, 1]}l{steps}z" if steps else ""


def main() -> None:
    (table,) = read_package("i18n-iso-countries@7.14.0", "codes.json")
    codes = {number: code for code, _, number, _ in table}
    topologies = read_package("world-atlas@2.0.2", "countries-110m.json", "countries-50m.json")
    coarse, fine = (countries_in(topology, codes) for topology in topologies)
    countries = {
        code: {"name": name, "is_dot": False, "path": "".join(map(outline, rings))}
        for code, (name, rings) in coarse.items()
    }
    for code, (name, rings) in fine.items():  # Singapore and others too small for the coarse map
        x, y = max(rings, key=len).mean(axis=0).round().astype(int)
        countries.setdefault(code, {"name": name, "is_dot": True, "path": f"M{x} {y}{DOT}"})
    world = {"made_by": "tools/make_world_map.py", "view_box": "-960 -480 1950 900", "countries": countries}
    TARGET.write_text(json.dumps(world, indent=0) + "\n")


if __name__ == "__main__":
    main()
