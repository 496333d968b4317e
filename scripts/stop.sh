#!/usr/bin/env bash
# Stops the worker after its current run, and waits for that. With --now the run is interrupted.
set -euo pipefail
# shellcheck source=scripts/holder.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/holder.sh"

USAGE="usage: stop.sh [--config FILE] [--now] [--timeout SECONDS]"

options=()
now=false
timeout=10800
while (($#)); do
  case $1 in
    --config) (($# > 1)) || fail "$USAGE" 2; options=(--config "$2"); shift ;;
    --config=*) options=("$1") ;;
    --now) now=true ;;
    --timeout) [[ ${2:-} =~ ^[0-9]{1,9}$ ]] || fail "$USAGE" 2; timeout=$((10#$2)); shift ;;
    -h | --help) echo "$USAGE"; exit ;;
    *) fail "$USAGE" 2 ;;
  esac
  shift
done
binary=$(find_binary)
worker=("$binary" ${options[@]+"${options[@]}"})

ask_holder "${worker[@]}"
if [[ $state == free ]]; then
  echo "agent-worker is not running on $state_dir"
  exit
fi
[[ $holder != - ]] || fail "the worker on $state_dir is not visible from here; stop it from its own container"
pid=$holder

still_holds() {
  ask_holder "${worker[@]}"
  [[ $holder == "$pid" ]]
}

kill -TERM "$pid" || ! still_holds || fail "cannot signal pid $pid"
if $now; then
  # Two signals of one kind can arrive as one.
  if still_holds; then kill -INT "$pid" 2>/dev/null || true; fi
else
  echo "Asked pid $pid to stop. It finishes its current run first; stop.sh --now interrupts that."
fi

deadline=$((SECONDS + timeout))
while still_holds; do
  ((SECONDS < deadline)) || fail "pid $pid is still running after $timeout s; it stops when its run ends"
  sleep 0.5
done
echo "Stopped agent-worker (pid $pid)."
