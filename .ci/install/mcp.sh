# shellcheck shell=bash
# The published MCP servers, and the official conformance suite with the Node 22 that it needs.

command -v git >/dev/null || debian git

if [ ! -x "$TOOLS/bin/mcp-conformance" ]; then
  mcp="$TOOLS/mcp"
  micromamba create -q -y -p "$mcp/env" -c conda-forge nodejs=22 python=3.12 pip

  "$mcp/env/bin/python" -m pip install -q mcp-server-git==2026.10.19 mcp-server-time==2026.10.19
  ln -sf "$mcp/env/bin/mcp-server-git" "$mcp/env/bin/mcp-server-time" "$TOOLS/bin/"

  PATH="$mcp/env/bin:$PATH" npm install --silent --ignore-scripts --prefix "$mcp" \
    @modelcontextprotocol/server-everything@2026.8.31 \
    @modelcontextprotocol/server-filesystem@2026.8.31 \
    @modelcontextprotocol/conformance@0.1.16
  for program in mcp-server-everything mcp-server-filesystem conformance; do
    launcher="$TOOLS/bin/mcp-${program#mcp-}"
    printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$mcp/env/bin/node" "$mcp/node_modules/.bin/$program" >"$launcher"
    chmod +x "$launcher"
  done
fi
