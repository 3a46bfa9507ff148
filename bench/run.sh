#!/usr/bin/env bash
# Builds the dizgin command and the benchmark, and prints the figures as Markdown.
# Arguments name the parts to run: race, bill, scale, wide. The default is all.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release --locked --bin dizgin --target-dir target
cargo build --release --locked --manifest-path bench/Cargo.toml --target-dir bench/target
exec bench/target/release/dizgin-bench "$PWD/target/release/dizgin" "$@"
