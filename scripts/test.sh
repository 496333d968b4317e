#!/usr/bin/env bash
# Runs all tests. They need no account. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/prerequisites.sh

prepare
fetch_mcp_sdk
[[ $OSTYPE != linux* ]] || require_tools bwrap
fetch_promtool
install_postgres
require_tools chromedriver promtool openssl
exec cargo test --locked "$@"
