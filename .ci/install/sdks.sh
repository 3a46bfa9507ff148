# shellcheck shell=bash
# Anthropic's official SDKs, and a checked client for each: `sdk-client-python BASE_URL` and
# `sdk-client-typescript BASE_URL`.

sdks="$TOOLS/sdks"
clients="$PWD/crates/dizgin-cli/tests/kit/sdks"

python3 -c 'import ensurepip' 2>/dev/null || debian python3-venv
command -v npm >/dev/null || debian npm

if [ ! -x "$sdks/node_modules/.bin/tsc" ]; then
  python3 -m venv "$sdks/venv"
  "$sdks/venv/bin/pip" install -q anthropic==2.25.0 mypy==2.5.0 ruff==0.17.8
  npm install --silent --ignore-scripts --save-exact --prefix "$sdks" \
    @anthropic-ai/sdk@1.25.0 @types/node@20.19.43 typescript@7.1.2
fi

"$sdks/venv/bin/ruff" check -q --no-cache --line-length 100 "$clients"
"$sdks/venv/bin/ruff" format -q --no-cache --line-length 100 --diff "$clients"
"$sdks/venv/bin/mypy" --strict --no-error-summary --cache-dir "$sdks/mypy" "$clients/client.py"

# Node and tsc look for packages beside the file that imports them.
cp "$clients/client.mts" "$sdks/"
(cd "$sdks" && node_modules/.bin/tsc --strict --noUnusedLocals --noUnusedParameters --skipLibCheck \
  --module nodenext --target es2022 --types node client.mts)

printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$sdks/venv/bin/python" "$clients/client.py" \
  >"$TOOLS/bin/sdk-client-python"
printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$(command -v node)" "$sdks/client.mjs" \
  >"$TOOLS/bin/sdk-client-typescript"
chmod +x "$TOOLS"/bin/sdk-client-*
