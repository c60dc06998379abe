# shellcheck shell=sh
# The set-up that scripts/demo and scripts/test share. They set $root, then source this.
# shellcheck disable=SC2034,SC2154

tools=$root/.tools
lab_packages="tigervnc-standalone-server xrdp openssh-server python3-tk fonts-dejavu-core"
application_packages="chromium openbox xdotool x11-utils dbus at-spi2-core python3-gi gir1.2-gtk-3.0
    gir1.2-atspi-2.0 python3-pyqt5 adwaita-qt mousepad featherpad libreoffice-calc libreoffice-gtk3
    python3-uno thunar xfce4-session xfce4-panel xfce4-settings xfdesktop4 xfwm4 librsvg2-common wine wine64
    fonts-wine gcc-mingw-w64-x86-64-win32 fonts-liberation fonts-roboto-unhinted libjs-bootstrap5
    libjs-material-design-lite libjs-jquery-datatables libjs-jquery-ui libjs-jquery-ui-theme-redmond
    libjs-jquery-ui-theme-ui-darkness libjs-bootstrap4 libjs-select2.js"

say() {
    echo "$*" >&2
}

have() {
    command -v "$1" >/dev/null 2>&1
}

can_get_uv() {
    uv --version >/dev/null 2>&1 || python3 -c 'import ensurepip' 2>/dev/null
}

# Prints those of the packages that no installed package is or provides.
missing_packages() {
    # shellcheck disable=SC2016
    present=$(dpkg-query -W -f '${db:Status-Status} ${Package} ${Provides}\n' |
        sed -n 's/^installed//p' | tr ',\n' '  ')
    for package in "$@"; do
        case "$present " in
            *" $package "*) ;;
            *) printf ' %s' "$package" ;;
        esac
    done
}

# Names what is missing, then installs it. Fails without apt or root.
install_packages() {
    if ! have apt-get || ! have dpkg-query; then
        say "There is no apt here, so no system package is installed."
        return 1
    fi
    can_get_uv || set -- "$@" python3-venv ca-certificates
    missing=$(missing_packages "$@")
    [ -n "$missing" ] || return 0
    say "Missing Debian packages:$missing"
    as_root=
    if [ "$(id -u)" != 0 ]; then
        if have sudo && { sudo -n true 2>/dev/null || { [ -t 0 ] && sudo true; }; }; then
            as_root=sudo
        else
            say "Installing them needs root or sudo."
            return 1
        fi
    fi
    say "Installing them, with their services neither started nor enabled."
    # shellcheck disable=SC2086
    $as_root sh "$root/scripts/install-without-services" $missing >&2
}

# Sets $uv to the one on PATH, or to a private one in .tools.
find_uv() {
    for uv in uv "$tools/uv/bin/uv"; do
        "$uv" --version >/dev/null 2>&1 && return 0
    done
    say "Installing uv into $tools/uv."
    rm -rf "$tools/uv"
    if python3 -m venv "$tools/uv" >/dev/null 2>&1; then
        "$tools/uv/bin/python" -m pip install --quiet --disable-pip-version-check uv >&2
    else
        rm -rf "$tools/uv"
        python3 -m pip install --quiet --disable-pip-version-check --target "$tools/uv" uv >&2
    fi || {
        say "Could not install uv. Install uv, or Python 3 with venv or pip, and try again."
        return 1
    }
}

is_supported() {
    "$1" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null
}

# Makes .venv match uv.lock, and puts it first on PATH. The arguments are for `uv sync`.
sync_environment() {
    find_uv
    say "Preparing the Python environment in $root/.venv."
    unset VIRTUAL_ENV
    # A distribution's Python is built with optimisations that one from pyenv lacks.
    if [ ! -d "$root/.venv" ] && [ -z "${UV_PYTHON:-}" ] && is_supported /usr/bin/python3; then
        set -- "$@" --python /usr/bin/python3
    fi
    UV_PROJECT_ENVIRONMENT=$root/.venv "$uv" sync --quiet --locked --compile-bytecode \
        --project "$root" "$@"
    # Where Python may not write bytecode as it goes, every command would compile fleet afresh.
    "$root/.venv/bin/python" -m compileall -q "$root/fleet" "$root/benchmarks"
    PATH=$root/.venv/bin:$PATH
}

# Installs conda-forge's programs into the folder in .tools that the first argument names.
install_from_conda_forge() {
    prefix=$tools/$1
    shift
    [ "$(cat "$prefix/fleet-packages" 2>/dev/null)" != "$*" ] || return 0
    for conda in micromamba mamba conda ""; do
        have "$conda" && break
    done
    if [ -z "$conda" ]; then
        say "There is no micromamba, mamba or conda here to install: $*"
        return 1
    fi
    say "Installing from conda-forge into $prefix: $*"
    verb=create
    [ ! -d "$prefix/conda-meta" ] || verb=install
    "$conda" "$verb" --yes --quiet --prefix "$prefix" \
        --override-channels --channel conda-forge "$@" >&2 || return 1
    echo "$*" >"$prefix/fleet-packages"
}
