#!/usr/bin/env bash
# Builds agent-worker-<version>-<target>.tar.gz and its checksum, in the folder given or in dist/.
set -euo pipefail
if (($# > 1)) || [[ ${1:-} == -* ]]; then
  echo "usage: release.sh [FOLDER]" >&2
  exit 2
fi
out=$(realpath -m "${1:-$(dirname "${BASH_SOURCE[0]}")/../dist}")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/prerequisites.sh
require_tools cargo cc tar gzip sha256sum

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022

# `cargo install` knows where the binary lands, however cargo is configured. The PATH spares its warning.
PATH=$PATH:$stage/top/bin cargo install --locked --no-track --path . --root "$stage/top"
binary=$stage/top/bin/agent-worker
version=$("$binary" --version)
name=agent-worker-${version##* }-${CARGO_BUILD_TARGET:-$(rustc --print host-tuple)}

share=$stage/top/share
mkdir -p "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d} "$stage/top/scripts"
"$binary" man >"$share/man/man1/agent-worker.1"
"$binary" completions bash >"$share/bash-completion/completions/agent-worker"
"$binary" completions zsh >"$share/zsh/site-functions/_agent-worker"
"$binary" completions fish >"$share/fish/vendor_completions.d/agent-worker.fish"
cp scripts/{start,stop,holder,open-pr,sandbox}.sh "$stage/top/scripts"
cp -R README.md CONTRACTS.md LICENSE docs ./*.example* "$stage/top"

mv "$stage/top" "$stage/$name"
mkdir -p "$out"
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner -cf - "$name" | gzip -9n >"$out/$name.tar.gz"
(cd "$out" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$out/$name.tar.gz"
