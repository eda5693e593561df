# shellcheck shell=bash
# For scripts that want an emulated board until they exit. Sets $work to a temporary directory.

work=$(mktemp -d) qemu=''
trap '[ -z "$qemu" ] || kill "$qemu" 2>/dev/null; rm -rf "$work"' EXIT

# boot BOARD [BUILD-OPTION]...: builds and boots $image, whose link is then at $device and whose log
# goes to $work/log. Builds the command too, unless $TESTSIFT names it.
boot() {
    local here
    here=$(dirname "${BASH_SOURCE[0]}")
    if [ -z "${TESTSIFT:-}" ]; then
        cargo build --quiet --locked --manifest-path "$here/../Cargo.toml" --package testsift
        TESTSIFT=$(cd "${CARGO_TARGET_DIR:-$here/../target}" && pwd)/debug/testsift
    fi
    image=$("$here/build" "$@" -o "$work/$1.elf")
    : >"$work/qemu"
    "$here/emulate" "$1" "$image" tcp:0 "file:$work/log" >"$work/qemu" 2>&1 &
    qemu=$!
    # shellcheck disable=SC2034 # The caller uses it.
    until device=$(grep -oE 'tcp:127.0.0.1:[0-9]+' "$work/qemu"); do
        kill -0 "$qemu" 2>/dev/null || { cat "$work/qemu" >&2 && exit 69; }
        sleep 0.1
    done
}
