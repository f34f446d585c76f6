#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS_EACH [TARGET...]]
set -euo pipefail
seconds=${1:-600}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(settings addresses request list import)

for target in "${targets[@]}"; do
  mkdir -p "fuzz/corpus/$target"
  # Sanitizers need nightly Rust, and would find little in code without unsafe. Overflow checks are on.
  cargo fuzz run --sanitizer none --debug-assertions --features libfuzzer "$target" \
    "fuzz/corpus/$target" "fuzz/seeds/$target" -- \
    -max_total_time="$seconds" -timeout=5 -rss_limit_mb=1024 -max_len=8192 -print_final_stats=1
done
