# Sourced by train and test: makes .venv match constraints.txt, and sets $root and $python.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${LOGITLAB_VENV:-$root/.venv}
python=$venv/bin/python
cpu_index=https://download.pytorch.org/whl/cpu

is_new_enough() {
  "$1" -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null
}

# The version in .python-version goes first, since Ray and glum have no build for a later one.
find_python() {
  for candidate in ${PYTHON:-python$(cat "$root/.python-version") python3 python}; do
    if is_new_enough "$candidate"; then
      echo "$candidate"
      return
    fi
  done
  echo "logitlab needs Python 3.14 or later. Set PYTHON to the path of one." >&2
  return 1
}

# For Linux, PyPI's torch brings about 3 GB of CUDA packages. Whoever has told pip where to look
# for packages has made their own choice.
wants_cpu_torch() {
  [ "$(uname -s)" = Linux ] && ! nvidia-smi --list-gpus >/dev/null 2>&1 &&
    ! grep -qE '\.((extra-)?index-url|find-links|no-index)=' <<<"$("$python" -m pip config list)"
}

# $1 is the extras to install, such as [dev].
ensure_environment() {
  local stamp="$venv/installed$1" wanted
  wanted="$root $(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)"
  if [ -x "$python" ] && grep -qsxF "$wanted" "$stamp" "$venv/installed[dev]"; then
    return
  fi
  echo "Setting up $venv. This takes a few minutes, once." >&2
  if [ -x "$python" ] && ! is_new_enough "$python"; then
    echo "$venv has a Python before 3.14. Delete that folder, and run this again." >&2
    return 1
  fi
  if ! "$python" -m pip --version >/dev/null 2>&1; then
    local base
    base=$(find_python)
    "$base" -m venv "$venv"
  fi
  local install=("$python" -m pip install --constraint "$root/constraints.txt")
  if wants_cpu_torch; then
    echo "There is no NVIDIA GPU here, so this takes PyTorch's CPU build." >&2
    "${install[@]}" --no-deps --index-url "$cpu_index" torch >&2 ||
      echo "That failed. PyPI's build comes instead, with about 3 GB of CUDA packages." >&2
  fi
  "${install[@]}" --editable "$root$1" >&2
  echo "$wanted" >"$stamp"
}
