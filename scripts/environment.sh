# Sourced by the other scripts: makes sure that a virtual environment with the pinned versions exists,
# and sets $root and $venv. PYTHON picks the interpreter, SWEEP_VENV the folder and SWEEP_CONSTRAINTS the versions.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${SWEEP_VENV:-$root/.venv}
constraints=$root/${SWEEP_CONSTRAINTS:-constraints.txt}

find_python() {
  local candidate
  for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "error: sweep needs Python 3.11 or later. Install it, or name it in PYTHON." >&2
  return 2
}

# provide [EXTRA...]: install the package for every kind of data, with these extras, unless that is done already.
provide() {
  local extra extras=parquet,text installed=1 wanted python
  wanted="$root $(cat "$root/pyproject.toml" "$constraints" | cksum)"
  for extra in sweep "$@"; do [ "$(cat "$venv/installed-$extra" 2>/dev/null)" = "$wanted" ] || installed=; done
  [ -x "$venv/bin/python" ] && [ -n "$installed" ] && return
  for extra in "$@"; do extras+=,$extra; done
  echo "Setting up $venv; this is done once and takes a minute or two." >&2
  if [ ! -x "$venv/bin/pip" ] || [ ! -x "$venv/bin/python" ]; then
    python=$(find_python)
    "$python" -m venv "$venv" >&2
  fi
  (cd "$root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile \
    --constraint "$constraints" --editable ".[$extras]" >&2)
  # pip would compile on one core, and the libraries' own tests too, which never run here.
  # Ours are compiled as well: under PYTHONDONTWRITEBYTECODE every process would do it anew.
  "$venv/bin/python" -m compileall -qq -j 0 -x 'site-packages/.*/tests/' "$venv/lib" "$root/src" >&2 || true
  for extra in sweep "$@"; do echo "$wanted" >"$venv/installed-$extra"; done
}
