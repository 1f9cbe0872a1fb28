# Sourced by the other scripts: moves to the project's root, and activates a virtual environment
# with the project installed, making it first if need be. GRAMMARNN_VENV names the environment
# (default: .venv), and PYTHON the interpreter that makes it (default: python3).

cd "$(dirname "${BASH_SOURCE[0]}")/.."
venv=${GRAMMARNN_VENV:-.venv}

if [ ! -f "$venv/bin/activate" ]; then
    python=${PYTHON:-python3}
    "$python" -c 'import sys; sys.version_info >= (3, 15) or sys.exit(
        "grammarnn needs Python 3.15 or later: name one in the variable PYTHON")'
    "$python" -m venv "$venv"
fi
source "$venv/bin/activate"

installed=$(pwd; cat pyproject.toml)
if [ "$installed" != "$(cat "$venv/grammarnn-installed" 2>/dev/null)" ]; then
    echo "Installing grammarnn into $venv" >&2
    install=(python -m pip install --quiet --disable-pip-version-check)
    # The release that the project is tested with; an environment's own PyTorch is kept.
    python -m pip show --quiet torch 2>/dev/null || "${install[@]}" torch==2.16.0 >&2
    "${install[@]}" --editable '.[test,lint]' >&2
    echo "$installed" >"$venv/grammarnn-installed"
fi
