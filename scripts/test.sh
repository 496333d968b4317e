#!/usr/bin/env bash
# Runs all tests. They need no account. Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/prerequisites.sh

prepare
fetch_codex
fetch_mcp_sdk
fetch_github_openapi
[[ -z ${LINEAR_SCHEMA:-} ]] || fetch_graphql
fetch_gitea
install_test_tools
fetch_promtool
require_tools promtool
# Most tests spend a part of their time waiting, so one more than there are cores keeps those busy.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-$(($(getconf _NPROCESSORS_ONLN) + 1))}
exec cargo test --locked "$@"
