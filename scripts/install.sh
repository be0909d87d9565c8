#!/bin/sh
# Makes a virtual environment and installs the project in it: install.sh FOLDER EXTRAS [VERSION]
# Without a version, it prefers the Python in .python-version and takes any that is supported.
set -eu
venv=$1 extras=$2 version=${3:-}
oldest=$(sed -n 's/^requires-python = ">=\([0-9.]*\)".*/\1/p' pyproject.toml)
wanted="Python ${version:-$oldest or newer}"

fail() {
    echo "error: $*" >&2
    exit 1
}

# Prints the interpreter's path if it is one that we want.
usable() {
    "$1" -c "
import sys
found, oldest = sys.version_info[:2], tuple(map(int, '${version:-$oldest}'.split('.')))
assert found == oldest if '$version' else found >= oldest
print(sys.executable)" 2>/dev/null
}

find_python() {
    for name in ${PYTHON:-python$(cat .python-version) python3 python3.15}; do
        # Inside the project, pyenv offers only the version in .python-version.
        (cd / && usable "$name") || usable "$name" || continue
        return
    done
    return 1
}

if [ -e "$venv/pyvenv.cfg" ]; then
    python=$(usable "$venv/bin/python") || fail "$venv does not have $wanted; delete it"
else
    python=$(find_python) || fail "this needs $wanted; get it from python.org, or set PYTHON"
fi

case ,$extras, in *,box2d,* | *,all,*)
    command -v "${CXX:-g++}" >/dev/null ||
        fail "Box2D needs a C++ compiler; install g++ (on macOS, run xcode-select --install)"
    [ -e "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
        fail "Box2D needs Python's headers; install your system's python3-dev package"
    ;;
esac

if [ ! -e "$venv/bin/pip" ]; then
    "$python" -m venv "$venv" >/dev/null ||
        fail "cannot make $venv; if Python has no venv module, install python3-venv"
fi
# uv is several times faster than pip, and can give Box2D's build the swig that it needs.
"$venv/bin/python" -m pip install --quiet uv
export UV_COMPILE_BYTECODE="${UV_COMPILE_BYTECODE:-1}"
install() {
    project=".[$1]" && shift
    "$venv/bin/uv" pip install --python "$venv/bin/python" -e "$project" "$@"
}
# Training needs no EnvPool, which lacks builds for some systems. The tests do need it.
rest=$(echo ",$extras," | sed 's/,envpool,/,/; s/^,//; s/,$//')
if [ -z "$version" ] && [ "$rest" != "$extras" ] &&
    ! install envpool --dry-run >/dev/null 2>&1; then
    echo "EnvPool does not install on this Python, so its tasks will run on Gymnasium, more slowly."
    extras=$rest
fi
install "$extras"
