#!/usr/bin/env bash
# Usage: scripts/benchmark.sh [SECTION...]
# Measures the release binary, or the one in AGENT_WORKER_BIN, and prints Markdown. It needs no account.
set -euo pipefail
if [[ -n ${AGENT_WORKER_BIN:-} ]]; then
  AGENT_WORKER_BIN=$(realpath "$AGENT_WORKER_BIN")
fi
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/prerequisites.sh

prepare
if [[ -z ${AGENT_WORKER_BIN:-} ]]; then
  cargo build --locked --release
  AGENT_WORKER_BIN=$(realpath "${CARGO_TARGET_DIR:-target}/release/agent-worker")
fi
export AGENT_WORKER_BIN
# Only the measured binary needs optimising, not the program that measures it.
exec cargo bench --locked --quiet --profile dev --bench benchmark -- "$@"
