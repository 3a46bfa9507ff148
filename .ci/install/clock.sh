# shellcheck shell=bash
# Sets the wall clock of one process, for the tests of a clock that jumps.
debian libfaketime
