#!/usr/bin/env bash
# Installs the project and runs its tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
exec python -m pytest "$@"
