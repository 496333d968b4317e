#!/usr/bin/env bash
# Rewrites link/order.ld, which keeps a release build's idle memory low. It needs Linux and valgrind.
# AGENT_WORKER_BIN may name a release binary that was built with its symbols.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/prerequisites.sh
require_tools valgrind nm openssl
prepare

if [[ -z ${AGENT_WORKER_BIN:-} ]]; then
  CARGO_PROFILE_RELEASE_STRIP=false cargo build --locked --release
  AGENT_WORKER_BIN=$(realpath "${CARGO_TARGET_DIR:-target}/release/agent-worker")
fi
export AGENT_WORKER_BIN
exec cargo bench --locked --quiet --profile dev --bench benchmark -- --write-order
