# Sourced by the other scripts: makes .venv if need be, and puts it first on the PATH.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
[ -d .venv ] || "${PYTHON:-python3}" -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
python -m pip install --quiet "pip>=25.1"
