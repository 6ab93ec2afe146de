# Functions that install missing dependencies. Sourced by run, test, test-windows and .ci/run.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# PortAudio, pactl, a font, and the libraries that Qt needs to open a window.
app_packages=(
    libportaudio2 pulseaudio-utils fonts-dejavu-core
    libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libwayland-{client0,cursor0,egl1}
    libx11-xcb1 libxkbcommon0 libxkbcommon-x11-0
    libxcb-{cursor0,icccm4,image0,keysyms1,randr0,render0,render-util0}
    libxcb-{shape0,shm0,sync1,util1,xfixes0,xkb1}
)
# For the virtual microphone, and the X11 and Wayland displays.
test_packages=(pulseaudio libasound2-plugins xvfb sway xwayland grim x11-xserver-utils git)
# For the tests on a Windows Python.
wine_packages=(wine wine64 binutils)

# install_packages PACKAGE...: installs the missing ones with apt. Does nothing without dpkg.
install_packages() {
    command -v dpkg-query >/dev/null || return 0
    local installed package missing=() sudo_prefix=()
    # A renamed package, such as libglib2.0-0t64, provides its old name.
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' | grep '^installed' | tr ' ,' '\n\n')
    for package in "$@"; do
        grep -qxF "$package" <<<"$installed" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing with apt: ${missing[*]}" >&2
    ((EUID == 0)) || sudo_prefix=(sudo)
    "${sudo_prefix[@]}" apt-get update -qq >&2
    "${sudo_prefix[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# is_supported_version PYTHON: succeeds for Python 3.11 or later. The python3 of macOS is older.
is_supported_version() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null
}

# can_install_onnxruntime VENV: onnxruntime has no source distribution, and which Python versions
# have a wheel depends on the system and on the date, so this asks pip.
can_install_onnxruntime() {
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check --dry-run --no-deps \
        onnxruntime >&2
}

# Prints the first command that can run vqlive: python3, or else the newest python3.N on PATH.
find_python() {
    local python probe_venv status
    for python in python3 $(compgen -c python3. | grep -xE 'python3\.[0-9]+' | sort -t . -k 2nr -u); do
        is_supported_version "$python" || continue
        "$python" -c 'import ensurepip' 2>/dev/null || install_packages "$python-venv" || continue
        probe_venv=$(mktemp -d)
        status=0
        "$python" -m venv "$probe_venv" >&2 && can_install_onnxruntime "$probe_venv" || status=$?
        rm -rf "$probe_venv"
        if ((status == 0)); then
            echo "$python"
            return 0
        fi
        echo "Skipping $("$python" --version): pip cannot install onnxruntime for it." >&2
    done
    echo "vqlive needs a network connection and a Python that has an onnxruntime wheel." \
        "Install Python 3.11, 3.12 or 3.13, from python.org or your package manager." >&2
    return 2
}

# Creates $venv, unless it exists and its Python can run vqlive.
create_venv() {
    is_supported_version "$venv/bin/python" && can_install_onnxruntime "$venv" && return 0
    local python
    python=$(find_python) || return
    "$python" -m venv --clear "$venv"
}

# install_project [EXTRA]: installs vqlive in $venv. Reinstalls only if pyproject.toml has changed.
install_project() {
    local installed_pyproject=$venv/installed${1:+-$1}
    cmp -s "$root/pyproject.toml" "$installed_pyproject" && return 0
    echo "Installing vqlive in $venv" >&2
    create_venv
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        --editable "$root${1:+[$1]}" >&2
    cp "$root/pyproject.toml" "$installed_pyproject"
}
