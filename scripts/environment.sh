# Sourced by train and test: makes .venv match constraints.txt, and sets $root and $python.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${LOGITLAB_VENV:-$root/.venv}
python=$venv/bin/python

find_python() {
  for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
    if "$candidate" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "logitlab needs Python 3.11, 3.12 or 3.13. Set PYTHON to the path of one." >&2
  return 1
}

# $1 is the extras to install, such as [dev].
ensure_environment() {
  local stamp="$venv/installed$1" wanted
  wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
  if [ -x "$python" ] && grep -qsxF "$wanted" "$stamp" "$venv/installed[dev]"; then
    return
  fi
  echo "Setting up $venv. This takes a few minutes, once." >&2
  if ! "$python" -m pip --version >/dev/null 2>&1; then
    local base
    base=$(find_python)
    "$base" -m venv "$venv"
  fi
  "$python" -m pip install --quiet --constraint "$root/constraints.txt" --editable "$root$1" >&2
  echo "$wanted" >"$stamp"
}
