"""Fuzzes the parsers that fastgeo has of its own, under AddressSanitizer and UBSan.

    python tools/fuzz.py [--seconds 600] [--seed N] [TARGET ...]

Builds a sanitized copy of the package under build/, then runs each target in a process of its own.
Needs Linux and GCC.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz_targets import TARGETS

ROOT = Path(__file__).parent.parent
COPY = ROOT / "build/sanitized"


def build_sanitized() -> dict[str, str]:
    """The environment in which Python imports the sanitized copy."""
    shutil.copytree(
        ROOT / "src", COPY / "src", dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.so", "__pycache__")
    )
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy2(ROOT / name, COPY)
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=COPY, env=os.environ | {"FASTGEO_SANITIZE": "1"}, check=True)
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return os.environ | {
        "PYTHONPATH": str(COPY / "src"),
        "PYTHONMALLOC": "malloc",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0:max_allocation_size_mb=1024:abort_on_error=1",
        "UBSAN_OPTIONS": "abort_on_error=1",
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(TARGETS)}; default: all")
    parser.add_argument("--seconds", type=float, default=600, help="for each target")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first round")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    environment = build_sanitized()

    def run(target: str) -> int:
        arguments = [target, options.seed, 10**12, options.seconds]
        command = [sys.executable, ROOT / "tools/fuzz_targets.py", *map(str, arguments)]
        return subprocess.run(command, env=environment).returncode

    with ThreadPoolExecutor(options.jobs) as pool:
        return int(any(list(pool.map(run, options.targets or TARGETS))))


if __name__ == "__main__":
    sys.exit(main())
