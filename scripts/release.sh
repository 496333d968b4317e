#!/usr/bin/env bash
# Builds agent-worker-<version>-<target>.tar.gz and its checksum, in the folder given or in dist/.
set -euo pipefail
if (($# > 1)) || [[ ${1:-} == -* ]]; then
  echo "usage: release.sh [FOLDER]" >&2
  exit 2
fi
out=${1:-$(dirname "${BASH_SOURCE[0]}")/../dist}
mkdir -p "$out"
out=$(realpath "$out")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
source scripts/prerequisites.sh
checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
require_tools cargo cc tar gzip "${checksum[0]}"
owner=(--owner=0 --group=0)
[[ $(tar --version) != bsdtar* ]] || owner=(--uid 0 --gid 0)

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
cd "$stage"
# COPYFILE_DISABLE keeps macOS's `._` files out.
find "$name" | LC_ALL=C sort |
  COPYFILE_DISABLE=1 tar -cf - "${owner[@]}" --numeric-owner --no-xattrs --no-recursion -T - | gzip -9n >"$out/$name.tar.gz"
(cd "$out" && "${checksum[@]}" "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$out/$name.tar.gz"
