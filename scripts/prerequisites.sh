# shellcheck shell=bash
# Sourced from the repository's root by the other scripts.

CLAUDE_CODE_VERSION=2.1.358
CODEX_VERSION=0.177.3
MCP_SDK_VERSION=1.32.3
GRAPHQL_VERSION=16.15.0
GITEA_VERSION=1.25.5
GITHUB_OPENAPI_VERSION=24.0.0

# Names every missing tool at once, each with where to get it.
require_tools() {
  local tool missing=0
  for tool in "$@"; do
    command -v "$tool" >/dev/null && continue
    missing=1
    case $tool in
      cargo) echo "cargo is missing: install Rust from https://rustup.rs" ;;
      cc) echo "cc is missing: install a C compiler (Debian and Ubuntu: apt install build-essential)" ;;
      bwrap) echo "bwrap is missing: install bubblewrap (Debian and Ubuntu: apt install bubblewrap); the sandbox tests need it" ;;
      socat) echo "socat is missing: install it (Debian and Ubuntu: apt install socat); the sandbox tests need it" ;;
      chromedriver) echo "chromedriver is missing: install it and Chromium (Debian: apt install chromium chromium-driver); the dashboard's tests need them" ;;
      promtool) echo "promtool is missing: put it on PATH, from https://prometheus.io/download; it checks /metrics" ;;
      gitea) echo "gitea is missing: put it on PATH, from https://about.gitea.com, or install micromamba, which fetches it; the forge tests need it" ;;
      npm) echo "npm is missing: install Node.js (Debian and Ubuntu: apt install npm); it fetches Claude Code" ;;
      *) echo "$tool is missing: install it with your system's package manager" ;;
    esac >&2
  done
  return "$missing"
}

# Prints the folder of the native binary, which needs neither Node.js nor npm's install scripts.
pinned_claude_folder() {
  local binary
  for binary in "$PWD"/.tools/claude/node_modules/@anthropic-ai/claude-code-*/claude; do
    if [[ -x $binary ]] && grep -qF "\"$CLAUDE_CODE_VERSION\"" "${binary%/*}/package.json"; then
      echo "${binary%/*}"
      return
    fi
  done
  return 1
}

# Checks the build tools, gets Claude Code if it is absent, and puts it first on PATH.
prepare() {
  local folder
  if folder=$(pinned_claude_folder); then
    require_tools cargo cc git || exit 1
  else
    require_tools cargo cc git npm || exit 1
    echo "Getting Claude Code $CLAUDE_CODE_VERSION from npm into .tools/claude" >&2
    mkdir -p .tools/claude
    npm install --prefix .tools/claude --include=optional --ignore-scripts --no-audit --no-fund \
      --save-exact --loglevel=error "@anthropic-ai/claude-code@$CLAUDE_CODE_VERSION" >&2 || exit 1
    if ! folder=$(pinned_claude_folder); then
      echo "npm installed no Claude Code binary for $(uname -sm); delete .tools/claude and try again" >&2
      exit 1
    fi
  fi
  export PATH="$folder:$PATH"
}

# Only the tests need Codex, and they find its native binary themselves.
fetch_codex() {
  grep -qsF "\"version\": \"$CODEX_VERSION-" .tools/codex/node_modules/@openai/codex-*/package.json && return
  require_tools npm || exit 1
  echo "Getting Codex $CODEX_VERSION from npm into .tools/codex" >&2
  mkdir -p .tools/codex
  npm install --prefix .tools/codex --include=optional --ignore-scripts --no-audit --no-fund \
    --save-exact --loglevel=error "@openai/codex@$CODEX_VERSION" >&2 || exit 1
}

# Gets the official MCP client, which tests `agent-worker mcp`.
fetch_mcp_sdk() {
  require_tools node || exit 1
  grep -qsF "\"version\": \"$MCP_SDK_VERSION\"" .tools/mcp-sdk/node_modules/@modelcontextprotocol/sdk/package.json && return
  require_tools npm || exit 1
  echo "Getting the MCP SDK $MCP_SDK_VERSION from npm into .tools/mcp-sdk" >&2
  mkdir -p .tools/mcp-sdk
  npm install --prefix .tools/mcp-sdk --ignore-scripts --no-audit --no-fund \
    --save-exact --loglevel=error "@modelcontextprotocol/sdk@$MCP_SDK_VERSION" >&2 || exit 1
}

# The validator for Linear's queries.
fetch_graphql() {
  export GRAPHQL_PACKAGE=$PWD/.tools/graphql/node_modules/graphql
  grep -qsF "\"version\": \"$GRAPHQL_VERSION\"" "$GRAPHQL_PACKAGE/package.json" && return
  require_tools npm || exit 1
  echo "Getting graphql $GRAPHQL_VERSION from npm into .tools/graphql" >&2
  mkdir -p .tools/graphql
  npm install --prefix .tools/graphql --ignore-scripts --no-audit --no-fund \
    --save-exact --loglevel=error "graphql@$GRAPHQL_VERSION" >&2 || exit 1
}

# Keeps the one file that the GitHub stand-in reads; the package has 400 MB.
fetch_github_openapi() {
  local folder=$PWD/.tools/github-openapi
  export GITHUB_OPENAPI=$folder/$GITHUB_OPENAPI_VERSION.json
  [[ -f $GITHUB_OPENAPI ]] && return
  require_tools npm || exit 1
  echo "Getting GitHub's OpenAPI description $GITHUB_OPENAPI_VERSION from npm into .tools/github-openapi" >&2
  mkdir -p "$folder/npm"
  npm install --prefix "$folder/npm" --ignore-scripts --no-audit --no-fund \
    --save-exact --loglevel=error "@octokit/openapi@$GITHUB_OPENAPI_VERSION" >&2 || exit 1
  mv "$folder/npm/node_modules/@octokit/openapi/generated/api.github.com.json" "$GITHUB_OPENAPI"
  rm -r "$folder/npm"
}

# Without micromamba, a gitea on PATH serves.
fetch_gitea() {
  local folder=$PWD/.tools/gitea
  if ! compgen -G "$folder/conda-meta/gitea-$GITEA_VERSION-*" >/dev/null && command -v micromamba >/dev/null; then
    echo "Getting Gitea $GITEA_VERSION from conda-forge into .tools/gitea" >&2
    rm -rf "$folder"
    micromamba create --yes --quiet --no-deps --prefix "$folder" --override-channels --channel conda-forge \
      "gitea=$GITEA_VERSION" >&2 || exit 1
  fi
  export PATH="$folder/bin:$PATH"
  require_tools gitea || exit 1
}

has_postgres() {
  command -v initdb >/dev/null || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null
}

# Installs Debian packages, as root or where sudo needs no password. The caller checks whether that worked.
install_packages() {
  (($#)) && command -v apt-get >/dev/null || return 0
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  [[ $EUID == 0 ]] || as_root=(sudo -n "${as_root[@]}")
  echo "Installing with apt-get: $*" >&2
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "$@" >/dev/null || true
}

# Of PostgreSQL only the programs are needed: each test starts a server of its own.
install_test_tools() {
  local packages=()
  command -v bwrap >/dev/null || packages+=(bubblewrap)
  command -v socat >/dev/null || packages+=(socat)
  command -v chromedriver >/dev/null || packages+=(chromium chromium-driver fonts-dejavu-core)
  command -v git-lfs >/dev/null || packages+=(git-lfs)
  command -v lsof >/dev/null || packages+=(lsof)
  command -v openssl >/dev/null || packages+=(openssl)
  python3 -c 'import ensurepip' 2>/dev/null || packages+=(python3-venv)
  command -v ip >/dev/null || packages+=(iproute2)
  has_postgres || packages+=(postgresql)
  install_packages ${packages[@]+"${packages[@]}"}
  [[ $OSTYPE != linux* ]] || require_tools bwrap socat || exit 1
  require_tools chromedriver git-lfs openssl || exit 1
  has_postgres && return
  echo "PostgreSQL is missing: install it (Debian and Ubuntu: sudo apt install postgresql), or put the folder of its initdb on PATH" >&2
  exit 1
}

# Unpacks promtool alone into .tools, since installing its package would start a Prometheus server.
fetch_promtool() {
  local package folder=$PWD/.tools/promtool
  export PATH="$PATH:$folder/usr/bin"
  command -v apt-get >/dev/null || return 0
  for package in promtool prometheus; do
    command -v promtool >/dev/null && break
    mkdir -p "$folder"
    apt-cache show "$package" >/dev/null 2>&1 || [[ $EUID != 0 ]] || apt-get update -qq >&2 || true
    (cd "$folder" && apt-get download -qq "$package" && dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x ./usr/bin/promtool) 2>/dev/null || true
    rm -f "$folder"/*.deb
  done
}
