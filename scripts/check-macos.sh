#!/usr/bin/env bash
# Type-checks the worker for macOS on any system, with no SDK. Arguments go to `cargo check`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TARGET=aarch64-apple-darwin
# conda-forge has no standard library of that target for 1.95.
CONDA_RUST_VERSION=1.96.0
folder=$PWD/.tools/macos-check

has_conda_rust() {
  compgen -G "$folder/conda-meta/rust-std-$TARGET-$CONDA_RUST_VERSION-*" >/dev/null
}

if has_conda_rust; then
  PATH=$folder/bin:$PATH
elif command -v rustup >/dev/null && rustup target add "$TARGET"; then
  :
elif command -v micromamba >/dev/null; then
  echo "Getting Rust $CONDA_RUST_VERSION from conda-forge into .tools/macos-check (about 2 GB)" >&2
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge \
    "rust=$CONDA_RUST_VERSION" "rust-std-$TARGET=$CONDA_RUST_VERSION"
  PATH=$folder/bin:$PATH
else
  echo "Rust's standard library for $TARGET is missing: install rustup or micromamba, which fetch it" >&2
  exit 1
fi

# A check links nothing, so the dependencies' C code need not be compiled.
export CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true
exec cargo check --locked --target "$TARGET" --target-dir "$folder/target" "$@"
