#!/usr/bin/env bash
# Usage: scripts/benchmark.sh [SECTION...]
# Measures the release binary, or the one in AGENT_WORKER_BIN, and prints Markdown. It needs no account.
set -euo pipefail
if [[ -n ${AGENT_WORKER_BIN:-} ]]; then
  AGENT_WORKER_BIN=$(realpath "$AGENT_WORKER_BIN")
fi
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/prerequisites.sh

CLAUDEAR_VERSION=0.2.13
PUEUE_VERSION=4.0.3

fetch_claudear() {
  CLAUDEAR_PYTHON=$PWD/.tools/claudear/bin/python
  compgen -G ".tools/claudear/lib/*/site-packages/claudear-$CLAUDEAR_VERSION.dist-info" >/dev/null && return
  require_tools python3
  echo "Getting Claudear $CLAUDEAR_VERSION from PyPI into .tools/claudear"
  python3 -m venv .tools/claudear
  "$CLAUDEAR_PYTHON" -m pip install --quiet --disable-pip-version-check --only-binary :all: "claudear==$CLAUDEAR_VERSION"
}

fetch_pueue() {
  PUEUE_FOLDER=$PWD/.tools/pueue/bin
  [[ $("$PUEUE_FOLDER/pueued" --version 2>/dev/null) == *" $PUEUE_VERSION" ]] && return
  echo "Getting pueue $PUEUE_VERSION into .tools/pueue"
  rm -rf .tools/pueue
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$PWD/.tools/pueue" --override-channels --channel conda-forge "pueue=$PUEUE_VERSION"
  else
    cargo install --locked --root .tools/pueue --version "$PUEUE_VERSION" pueue
  fi
}

prepare
if [[ $# == 0 || " $* " == *" peers "* ]]; then
  fetch_claudear >&2
  fetch_pueue >&2
  export CLAUDEAR_PYTHON PUEUE_FOLDER
fi
if [[ $# == 0 || " $* " == *" quota "* ]]; then
  fetch_github_openapi
fi
if [[ -z ${AGENT_WORKER_BIN:-} ]]; then
  cargo build --locked --release
  AGENT_WORKER_BIN=$(realpath "${CARGO_TARGET_DIR:-target}/release/agent-worker")
fi
export AGENT_WORKER_BIN
# Only the measured binary needs optimising, not the program that measures it.
exec cargo bench --locked --quiet --profile dev --bench benchmark -- "$@"
