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
exec cargo test --locked "$@"
