# shellcheck shell=bash
# bubblewrap, for the shell tool, and the programs that its tests run inside it.

debian bubblewrap git python3
