# shellcheck shell=bash
# Temporal's development server, for the tests of the `temporal` feature.

if [ ! -x "$TOOLS/bin/temporal" ]; then
  micromamba create -q -y -p "$TOOLS/temporal" -c conda-forge temporalio-cli=1.7.0
  ln -sf "$TOOLS/temporal/bin/temporal" "$TOOLS/bin/"
fi
