#!/usr/bin/env bash
# The compiler wrapper of fuzz.sh. It adds libFuzzer's coverage counters to this project's code alone.
set -euo pipefail
if [[ ${CARGO_CRATE_NAME:-} == agent_worker* ]]; then
  exec "$@" --cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table,trace-compares}
fi
exec "$@"
