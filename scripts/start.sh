#!/usr/bin/env bash
# Starts the worker in the background, and says whether it came up.
set -euo pipefail
# shellcheck source=scripts/holder.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/holder.sh"

USAGE="usage: start.sh [--config FILE]"
PATIENCE_SECONDS=60

options=()
while (($#)); do
  case $1 in
    --config) (($# > 1)) || fail "$USAGE" 2; options=(--config "$2"); shift ;;
    --config=*) options=("$1") ;;
    -h | --help) echo "$USAGE"; exit ;;
    *) fail "$USAGE" 2 ;;
  esac
  shift
done
binary=$(find_binary)
worker=("$binary" ${options[@]+"${options[@]}"})

ask_holder "${worker[@]}"
[[ $state == free ]] || fail "agent-worker is already running (pid $holder) on $state_dir"

(umask 077 && mkdir -p "$state_dir" && : >"$state_dir/last-output.txt") || fail "cannot write in $state_dir"
# macOS has no setsid, but it has Perl.
detach=$(command -v setsid || true)
[[ -n $detach ]] || command -v perl >/dev/null || fail "neither setsid nor perl is on PATH; install one of them"
detached() {
  [[ -z $detach ]] || exec "$detach" "$@"
  exec perl -MPOSIX -e 'setsid(); exec {$ARGV[0]} @ARGV or die "$ARGV[0]: $!\n"' -- "$@"
}

# worker.log has the log. This keeps what it cannot have, such as a crash, and never grows.
exec 3> >(detached tail -c 65536 >"$state_dir/last-output.txt" 2>&1)
keeper=$!
detached "${worker[@]}" run </dev/null >&3 2>&3 3>&- &
pid=$!
exec 3>&-

report_if_dead() {
  kill -0 "$pid" 2>/dev/null && return
  local code=0
  wait "$pid" || code=$?
  # Before bash 4.4, `wait` does not know a process substitution.
  while kill -0 "$keeper" 2>/dev/null && ((SECONDS < deadline)); do sleep 0.1; done
  tail -n 20 "$state_dir/last-output.txt" >&2
  fail "agent-worker ended at once, with exit code $code" "$((code == 2 ? 2 : 1))"
}

deadline=$((SECONDS + PATIENCE_SECONDS))
until [[ $state == listening && $holder == "$pid" ]]; do
  ((SECONDS < deadline)) || fail "agent-worker (pid $pid) is not ready after $PATIENCE_SECONDS s; see $state_dir/worker.log"
  sleep 0.1
  report_if_dead
  # Asking tries the lock, which must not get in the way of the worker taking it.
  if [[ $(cat "$state_dir/agent-worker.pid" 2>/dev/null) == "$pid" ]]; then ask_holder "${worker[@]}"; fi
done
# It listens before it has settled what the last worker left.
sleep 1
report_if_dead
echo "Started $binary (pid $pid). Its log is $state_dir/worker.log"
