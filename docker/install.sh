#!/bin/sh
# Installs gpurec with the extras in $2 into a new environment at $1, and compiles its CPU kernels.
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)

# RAPIDS asks for an older Numba than the one that is pinned.
case "$2" in
    *rapids*) pins=/dev/null ;;
    *) pins="$source/constraints.txt" ;;
esac

python -m venv "$1"
"$1/bin/pip" install --no-cache-dir --constraint "$pins" "${source}[$2]"
"$1/bin/python" -I "$source/docker/compile_kernels.py"
chmod -R a+rX "$1"
