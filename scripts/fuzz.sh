#!/usr/bin/env bash
# Usage: fuzz.sh [SECONDS [TARGET...]]. Fuzzes each target for that long, one to a core.
# It needs stable Rust and a C++ compiler. A finding is saved in fuzz/inputs, where the tests replay it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../fuzz"
seconds=${1:-120}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || { echo "usage: $0 [SECONDS [TARGET...]]" >&2; exit 2; }
targets=("${@:2}")
((${#targets[@]})) || targets=(inputs/*)
targets=("${targets[@]#inputs/}")
for target in "${targets[@]}"; do
  [[ -d inputs/$target ]] || { echo "no target '$target': each has a folder in fuzz/inputs" >&2; exit 2; }
done

# The same versions as the product's.
[[ Cargo.lock -nt ../Cargo.lock ]] || cp ../Cargo.lock .
RUSTC_WRAPPER="$PWD/../scripts/fuzz-rustc.sh" cargo build --target-dir target

fuzz() {
  local log=target/$1.log verdict="no finding" status=0 start=$SECONDS
  mkdir -p "target/corpus/$1"
  FUZZ_TARGET=$1 target/debug/agent-worker-fuzz "target/corpus/$1" "inputs/$1" \
    -artifact_prefix="inputs/$1/" -dict=words.dict -max_total_time="$seconds" -max_len=4096 \
    -timeout=10 -rss_limit_mb=512 -print_final_stats=1 2>"$log" || { status=1 verdict="FAILED, see fuzz/$log"; }
  echo "$1: $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") executions in $((SECONDS - start)) s, $verdict"
  return "$status"
}

cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
rounds=$(((${#targets[@]} + cores - 1) / cores))
echo "Fuzzing ${#targets[@]} targets, $cores at a time: about $((rounds * seconds)) s"
export seconds
export -f fuzz
# shellcheck disable=SC2016
printf '%s\n' "${targets[@]}" | xargs -n 1 -P "$cores" bash -c 'fuzz "$1"' bash || exit 1
