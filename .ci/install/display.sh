# shellcheck shell=bash
# A display and a window for the tests of computer use.
debian xvfb xterm
