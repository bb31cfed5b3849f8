# shellcheck shell=bash
# Sourced by run and live: installs the SDKs, and builds the proxy.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
cd "$here/../.." || exit

sdks() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check openai==3.76.1 anthropic==2.25.0
  npm install --silent --no-audit --no-fund --prefix "$1/node" openai@7.79.0
}

provide api-sdks sdks

build_proxy
export NODE_PATH=$cache/api-sdks/node/node_modules PATH=$cache/api-sdks/bin:$PATH PYTHONPATH=$interop/engines
