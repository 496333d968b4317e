# shellcheck shell=bash
# Sourced by start.sh and stop.sh: finds the binary, and asks it who holds the state folder.

fail() {
  echo "error: $1" >&2
  exit "${2:-1}"
}

find_binary() {
  local top built=
  top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
  if [[ -n ${AGENT_WORKER_BIN:-} ]]; then
    command -v "$AGENT_WORKER_BIN" || fail "AGENT_WORKER_BIN names $AGENT_WORKER_BIN, which is not a program" 2
  elif [[ -x $top/bin/agent-worker ]]; then
    echo "$top/bin/agent-worker"
  elif ! command -v agent-worker; then
    for candidate in "${CARGO_TARGET_DIR:-$top/target}"/{release,debug}/agent-worker; do
      if [[ -x $candidate && $candidate -nt $built ]]; then built=$candidate; fi
    done
    [[ -n $built ]] || fail "there is no agent-worker on PATH; run 'cargo install --locked --path $top', or set AGENT_WORKER_BIN" 2
    echo "$built"
  fi
}

# Sets `state` (free, locked or listening), `holder` (a pid, or -) and `state_dir`. Arguments: the worker's command.
# shellcheck disable=SC2034
ask_holder() {
  local answer
  answer=$("$@" holder) || exit
  read -r state holder state_dir <<<"$answer"
}
