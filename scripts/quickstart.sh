#!/usr/bin/env bash
# Builds agent-worker and runs its demo, which needs no account. Arguments go to `agent-worker demo`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/prerequisites.sh

prepare
exec cargo run --locked --bin agent-worker -- demo "$@"
