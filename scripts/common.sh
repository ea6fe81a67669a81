# shellcheck shell=bash disable=SC2034
# What the scripts share. Sourcing it moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
jobs=$(nproc)
build=${SPMX_BUILD:-$root/build}

build_packages=(build-essential autoconf automake libtool pkg-config libopenmpi-dev openmpi-bin libopenblas-dev
    libxxhash-dev zlib1g-dev libzip-dev libjansson-dev libfarmhash-dev libmetis-dev libcmocka-dev)
test_packages=(cmake libopenblas0-openmp locales python3-numpy python3-pip python3-scipy libsimde-dev
    python3-cffi python3-mpi4py python3-pytest python3-torch)
fuzz_packages=(clang libclang-rt-dev libomp-dev)
# Clang finds the headers for Arm through the cross compiler.
lint_packages=(clang-format clang-tidy libomp-dev gcc-aarch64-linux-gnu libc6-dev-arm64-cross libeigen3-dev
    shellcheck git python3-venv)

# Installs those of the Debian packages that are missing. On other systems, and with SPMX_NO_INSTALL set,
# configure names what is missing.
install_packages() {
    [[ ! ${SPMX_NO_INSTALL:-} ]] && command -v dpkg-query >/dev/null || return 0
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        as_root=(sudo)
        if ! command -v sudo >/dev/null; then
            echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
    fi
    echo "Installing ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    # One unreachable source fails the update, though the others may have all that we need.
    "${apt[@]}" update || true
    quietly "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# What the tests need beyond the build. This also sets up their environment.
install_test_packages() {
    install_packages "${test_packages[@]}"
    # shellcheck source=../tests/environment.sh
    source "$root/tests/environment.sh"
    [[ ! ${SPMX_NO_INSTALL:-} ]] || return 0
    cmp -s scripts/test-requirements.txt "$SPMX_TEST_PACKAGES/complete" && return
    quietly /usr/bin/python3 -m pip install --upgrade --target "$SPMX_TEST_PACKAGES" -r scripts/test-requirements.txt
    cp scripts/test-requirements.txt "$SPMX_TEST_PACKAGES/complete"
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# configure_in DIRECTORY [OPTION...] does nothing if the directory is configured with these options already.
# From then on make itself notices changes to the build files.
configure_in() {
    local directory=$1 wanted="$root ${*:2}"
    shift
    # The build files call the Automake that made them, which may be that of a conda environment.
    [[ -x configure && -f Makefile.in && -d build-aux &&
        $(type -P "automake-$(sed -n "s/^am__api_version='\(.*\)'/\1/p" configure)") ]] ||
        quietly autoreconf --install --force
    [[ -f $directory/Makefile && $(cat "$directory/options" 2>/dev/null) == "$wanted" ]] && return
    mkdir -p "$directory"
    # Objects do not depend on the flags that made them.
    [[ ! -f $directory/Makefile ]] || make -s -C "$directory" clean &>/dev/null || true
    local source
    source=$(realpath --relative-to="$directory" .)
    (cd "$directory" && quietly "$source/configure" --quiet "$@")
    echo "$wanted" >"$directory/options"
}

# V=1 drops Automake's line for each file. When configure runs again, it takes build/core/ for a core dump.
make_in() {
    make -s --no-print-directory -j"$jobs" V=1 LIBTOOLFLAGS=--silent -C "$@" 2>&1 |
        sed -u -e "/^rm: cannot remove .*core.*directory$/d" -e "/^config.status: creating/d" \
            -e "/^copying selected object files/d" -e "/^config.status: executing/d" -e "/^ cd . .*config.status/d"
}

# SPMX_WERROR=1 makes warnings errors, as in CI. A newer compiler's warnings should not stop a user's build.
werror=()
[[ ${SPMX_WERROR:-0} == 0 ]] || werror=(--enable-werror)
