#!/usr/bin/env bash
# Usage: fuzz.sh [SECONDS [TARGET...]]. Fuzzes the targets side by side; needs stable Rust and a C++ compiler.
# A finding is saved in fuzz/inputs, where the tests replay it.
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

pids=()
for target in "${targets[@]}"; do
  mkdir -p "target/corpus/$target"
  FUZZ_TARGET=$target target/debug/agent-worker-fuzz "target/corpus/$target" "inputs/$target" \
    -artifact_prefix="inputs/$target/" -dict=words.dict -max_total_time="$seconds" -max_len=4096 \
    -timeout=10 -rss_limit_mb=512 -print_final_stats=1 2>"target/$target.log" &
  pids+=($!)
done

status=0
for index in "${!targets[@]}"; do
  log=target/${targets[index]}.log verdict="no finding"
  wait "${pids[index]}" || { status=1 verdict="FAILED, see fuzz/$log"; }
  echo "${targets[index]}: $(sed -n 's/^stat::number_of_executed_units: *//p' "$log") executions, $verdict"
done
exit "$status"
