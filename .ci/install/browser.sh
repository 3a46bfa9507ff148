# shellcheck shell=bash
# Chromium for the tests of the web page, and the checks of the page's assets and its benchmark.

debian chromium chromium-driver
python3 -c 'import ensurepip' 2>/dev/null || debian python3-venv
command -v npm >/dev/null || debian npm

browser="$TOOLS/browser"
assets=crates/dizgin-cli/src/web/assets

if [ ! -x "$browser/node_modules/.bin/biome" ] || [ ! -x "$browser/venv/bin/mypy" ]; then
  python3 -m venv "$browser/venv"
  "$browser/venv/bin/pip" install -q mypy==2.5.0 ruff==0.17.8
  npm install --silent --ignore-scripts --save-exact --prefix "$browser" \
    @biomejs/biome@2.6.12 typescript@7.1.2
fi

"$browser/node_modules/.bin/tsc" --project "$assets"
(cd "$assets" && "$browser/node_modules/.bin/biome" check --error-on-warnings)

"$browser/venv/bin/ruff" check -q --no-cache --line-length 100 bench/pages.py
"$browser/venv/bin/ruff" format -q --no-cache --line-length 100 --diff bench/pages.py
"$browser/venv/bin/mypy" --strict --no-error-summary --cache-dir "$browser/mypy" bench/pages.py
