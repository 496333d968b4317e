#!/usr/bin/env bash
# Works off a board under random `kill -9` and faults of its tracker, and counts the damage. It needs no account.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export CHAOS_TASKS=${1:-200} CHAOS_SEED=${2:-$RANDOM}
tracker=${3:-notion}
if [[ $# -gt 3 || ! $tracker =~ ^(notion|gitea)$ || ! $CHAOS_TASKS =~ ^[1-9][0-9]{0,3}$ || ! $CHAOS_SEED =~ ^[0-9]{1,18}$ ]]; then
  echo "usage: scripts/chaos.sh [TASKS] [SEED] [notion|gitea]    (whole numbers; 1 to 9999 tasks, 200 by default)" >&2
  exit 2
fi

mkdir -p target
log=target/chaos.log
echo "Running $CHAOS_TASKS tasks on $tracker with seed $CHAOS_SEED. All that the worker says goes to $log."
status=0
scripts/test.sh --test e2e "chaos::on_$tracker" -- --nocapture >"$log" 2>&1 || status=$?
grep -o 'chaos: .*' "$log" || tail -n 30 "$log"
exit "$status"
