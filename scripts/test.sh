#!/usr/bin/env bash
# Installs the project and runs its tests, on up to four cores. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
export OMP_NUM_THREADS=1
exec python -m pytest --numprocesses=logical --maxprocesses=4 --dist=worksteal "$@"
