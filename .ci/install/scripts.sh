# shellcheck shell=bash
debian shellcheck
shellcheck .ci/run .ci/install/*.sh bench/*.sh fuzz/run
