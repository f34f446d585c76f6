#!/usr/bin/env bash
# Usage: scripts/module.sh CARGO_COMMAND [FLAG...]
# Compiles the policy for WASI. Where Rust has no standard library for that, it builds one on Debian's C library.
set -euo pipefail
cd "$(dirname "$0")/.."
target=wasm32-wasip1
build=("$@" --locked --package vipam-policy --profile module --target "$target")

scripts/tools.sh "rust-std-$target"
if [ -d "$(rustc --print sysroot)/lib/rustlib/$target" ]; then
  cargo "${build[@]}"
else
  scripts/tools.sh wasi-libc
  RUSTC_BOOTSTRAP=1 cargo "${build[@]}" -Zbuild-std=std,panic_abort \
    --config "target.$target.rustflags = ['-L', 'native=/usr/lib/wasm32-wasi', '-C', 'link-self-contained=no']"
fi
