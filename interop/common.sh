# shellcheck shell=bash
# Sourced by each suite: a scratch folder, and the proxy to test.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/servers/common.sh"
interop=$(dirname "$here")

# Every request goes to loopback, whatever proxy the environment names for installing.
export NO_PROXY=127.0.0.1${NO_PROXY:+,$NO_PROXY} no_proxy=127.0.0.1${no_proxy:+,$no_proxy}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build_proxy builds this checkout, unless THINKWIRE_BINARY names a binary to test.
build_proxy() {
  if [ -z "${THINKWIRE_BINARY-}" ]; then
    export THINKWIRE_BINARY=$work/thinkwire
    go build -C "$interop/.." -o "$THINKWIRE_BINARY" ./cmd/thinkwire
  fi
}
