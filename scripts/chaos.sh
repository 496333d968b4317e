#!/usr/bin/env bash
# Works off a board under random `kill -9` and faults of its tracker, and counts the damage. It needs no account.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export CHAOS_TASKS=${1:-200} CHAOS_SEED=${2:-$RANDOM} CHAOS_RUNNER=${4:-claude}
tracker=${3:-notion}
if [[ $# -gt 4 || ! $tracker =~ ^(notion|gitea)$ || ! $CHAOS_RUNNER =~ ^(claude|codex)$ ||
  ! $CHAOS_TASKS =~ ^[1-9][0-9]{0,3}$ || ! $CHAOS_SEED =~ ^[0-9]{1,18}$ ]]; then
  echo "usage: scripts/chaos.sh [TASKS] [SEED] [notion|gitea] [claude|codex]    (whole numbers; 1 to 9999 tasks, 200 by default)" >&2
  exit 2
fi

mkdir -p target
log=target/chaos.log
echo "Running $CHAOS_TASKS tasks on $tracker with $CHAOS_RUNNER and seed $CHAOS_SEED. All that the worker says goes to $log."
status=0
scripts/test.sh --test e2e "chaos::on_$tracker" -- --nocapture >"$log" 2>&1 || status=$?
grep -o 'chaos: .*' "$log" || tail -n 30 "$log"
exit "$status"
