#!/usr/bin/env bash
# Installs the project and compares the two classes on a^n b^n. Arguments go to `compare`.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
exec grammarnn compare example:anbn "$@"
