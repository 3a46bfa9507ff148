#!/usr/bin/env bash
# Builds the dizgin command and the benchmark, and prints the figures as Markdown.
# Arguments name the parts to run: race, bill, scale, wide. The default is all.
# With --save alone, the figures also replace those at the end of docs/performance.md.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release --locked --bin dizgin --target-dir target
cargo build --release --manifest-path bench/Cargo.toml --target-dir bench/target
bench=(bench/target/release/dizgin-bench "$PWD/target/release/dizgin")
[[ $* == --save ]] || exec "${bench[@]}" "$@"

figures=$("${bench[@]}")
method=$(sed '/^## Figures$/q' docs/performance.md)
echo "$figures"
printf '%s\n\nMeasured on %s, on %s.\n%s\n' "$method" "$(date +%F)" "$(uname -sm)" "$figures" >docs/performance.md
