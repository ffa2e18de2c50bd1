#!/usr/bin/env bash
# Installs everything into .venv, then runs lint, types and tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/venv.sh"
pip install --quiet --editable ".[duckdb,dynamodb,maxcompute,pandas,polars,spark,xlsx]" --group test
ruff check .
ruff format --check .
cython-lint src
mypy
lint-imports
pytest "$@"
