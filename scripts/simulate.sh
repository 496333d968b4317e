#!/usr/bin/env bash
# Usage: scripts/simulate.sh [COUNT] [FIRST]
# Plays COUNT seeded histories (100,000) from seed FIRST (0), in an optimised build. A failure prints its history.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export SIMULATION_SEEDS=${1:-100000} SIMULATION_FIRST=${2:-0}
if [[ $# -gt 2 || ! $SIMULATION_SEEDS =~ ^[1-9][0-9]{0,17}$ || ! $SIMULATION_FIRST =~ ^[0-9]{1,18}$ ]]; then
  echo "usage: scripts/simulate.sh [COUNT] [FIRST], both whole numbers" >&2
  exit 2
fi
exec cargo test --locked --profile simulation --lib simulation:: -- --nocapture --test-threads 1
