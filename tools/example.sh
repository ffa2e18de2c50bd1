#!/usr/bin/env bash
# Installs fastgeo into .venv, looks an address up, then builds a small real database and searches that.
set -euo pipefail
source "$(dirname "$0")/venv.sh"
pip install --quiet --editable .
set -x
fastgeo lookup 8.8.8.8
python -m fastgeo.build examples/ipdata.csv
fastgeo lookup --index examples/ipdata.fgeo 1.0.0.1 1.0.16.9 1.1.1.1
