#!/usr/bin/env bash
# Times `dizgin test` on copies of the starter scenario: three steps, a read, and an approved write.
# The argument is how many. The default is 1,000.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release --locked --bin dizgin --target-dir target
dizgin="$PWD/target/release/dizgin"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

"$dizgin" init 2>/dev/null
for number in $(seq 2 "${1:-1000}"); do
  cp agent.test.toml "$number.test.toml"
done

TIMEFORMAT='%R s elapsed, %U s user, %S s system'
for _ in 1 2 3; do
  time "$dizgin" test | tail -n 1
done
