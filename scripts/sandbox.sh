#!/usr/bin/env bash
# Runs Claude Code under bubblewrap. Name it as `claude.bin`; docs/reference/sandbox.md says what a session then sees.
# usage: sandbox.sh [--read PATH] [--write PATH] [--hide PATH] [--except JOB] [--claude PROGRAM] CLAUDE_ARGUMENTS...
set -euo pipefail

# The worker reports the last line of error output.
fail() {
  echo "sandbox.sh: $*" >&2
  exit 1
}

# A later mount covers an earlier one: deeper paths come later, and for one path the higher of these.
EMPTY=0 READ=1 WRITE=2 HIDE=3
kinds=() paths=()
want() {
  local kind=$1 path
  shift
  for path in "$@"; do
    [[ -e $path ]] || continue
    [[ $path == /* ]] || fail "$path is not an absolute path; start it with / or ~/"
    kinds+=("$kind") paths+=("${path%/}")
  done
}

want_lines() {
  local lines
  mapfile -t lines <<<"$2"
  want "$1" "${lines[@]}"
}

# Whether the first path is one of the others, or lies in one.
is_within() {
  local path=$1 folder
  shift
  for folder in "$@"; do
    [[ $path/ == "$folder"/* ]] && return
  done
  return 1
}

program=claude is_excepted=false
while [[ ${1:-} =~ ^--(read|write|hide|except|claude)$ ]]; do
  [[ -n ${2:-} && $2 != -* ]] || fail "$1 needs a value; correct claude.bin"
  value=${2/#\~\//$HOME/}
  [[ $1 != --read && $1 != --write || -e $value ]] || fail "there is no $value; create it, or correct $1 in claude.bin"
  case $1 in
    --read) want $READ "$value" ;;
    --write) want $WRITE "$value" ;;
    --hide) want $HIDE "$value" ;;
    --except) [[ $2 != "${AGENT_WORKER_JOB:-}" ]] || is_excepted=true ;;
    --claude) program=$value ;;
  esac
  shift 2
done

claude=$(command -v "$program") || fail "$program is not on PATH; install Claude Code, or name it with --claude"
! $is_excepted || exec "$claude" "$@"
command -v bwrap >/dev/null || fail "bwrap is missing; install bubblewrap (Debian and Ubuntu: apt install bubblewrap)"
if [[ $* != --version ]]; then
  [[ -n ${AGENT_WORKER_WRITABLE:-} ]] || fail "agent-worker starts this script; name it as claude.bin in config.yaml"
  [[ -n ${CLAUDE_CODE_OAUTH_TOKEN:-} ]] ||
    fail "a stored login stays outside the sandbox; run 'claude setup-token', and put CLAUDE_CODE_OAUTH_TOKEN=<the token> in the env file"
fi

claude=$(realpath "$claude")
claude_dir=${CLAUDE_CONFIG_DIR:-$HOME/.claude}
want $EMPTY /tmp /var/tmp "$HOME"
want $READ /usr /bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /opt /nix/store "$claude"
want $READ "${NODE_EXTRA_CA_CERTS:-}" "${SSL_CERT_FILE:-}"
# An npm package may be a script that needs its neighbours and Node.js.
[[ $claude != */node_modules/* ]] || want $READ "${claude%%/node_modules/*}/node_modules" "$(command -v node || true)"
want $HIDE /etc/{ssh,shadow,gshadow,ssl/private} "$HOME"/.{ssh,gnupg,aws,netrc,git-credentials,claude.json,config/gh}
want_lines $READ "${AGENT_WORKER_READABLE:-}"
want_lines $WRITE "${AGENT_WORKER_WRITABLE:-}"
want_lines $HIDE "${AGENT_WORKER_HIDDEN:-}"

# Whoever can write a repository's settings can have git run a command outside the sandbox.
repositories=()
while IFS= read -r folder; do
  [[ -n $folder ]] || continue
  for git in "$folder"/{,*/,*/*/}.git; do
    # A link that an earlier session made could lead anywhere.
    part=$git
    while [[ $part != "$folder" && ! -L $part ]]; do part=${part%/*}; done
    [[ $part != "$folder" ]] || repositories+=("$git")
  done
done <<<"${AGENT_WORKER_WRITABLE:-}"
first_repository=${#paths[@]}
want $READ "${repositories[@]}"

mapfile -d '' -t real < <(realpath -z -- "${paths[@]}")
((${#real[@]} == ${#paths[@]})) || fail "a path could not be resolved"
shown=() hidden=()
for i in "${!real[@]}"; do
  case ${kinds[i]} in
    "$READ" | "$WRITE") shown+=("${real[i]}") ;;
    "$HIDE") hidden+=("${real[i]}") ;;
  esac
done
mapfile -t order < <(for i in "${!real[@]}"; do echo "${#real[i]} ${kinds[i]} $i"; done | sort -k1,1n -k2,2n)

mounts=(--dev /dev --proc /proc) links=()
for entry in "${order[@]}"; do
  i=${entry##* }
  path=${real[i]}
  if ((i >= first_repository)) && is_within "$path" "${hidden[@]}"; then
    # It may be another org's. Only the workspace's own is shown there.
    [[ $'\n'$AGENT_WORKER_WRITABLE$'\n' == *$'\n'"${paths[i]%/.git}"$'\n'* ]] || continue
  fi
  case ${kinds[i]} in
    "$EMPTY") mounts+=(--tmpfs "$path") ;;
    "$READ") mounts+=(--ro-bind "$path" "$path") ;;
    "$WRITE") mounts+=(--bind "$path" "$path") ;;
    "$HIDE")
      is_within "$path" "${shown[@]}" || continue
      if [[ -d $path ]]; then mounts+=(--tmpfs "$path"); else mounts+=(--ro-bind /dev/null "$path"); fi
      continue
      ;;
  esac
  # Everything is mounted where it really is, so that no second name gets around a cover.
  if [[ ${paths[i]} != "$path" ]] && ! is_within "${paths[i]}" "${shown[@]}" "${links[@]}"; then
    mounts+=(--symlink "$path" "${paths[i]}") links+=("${paths[i]}")
  fi
done

# Of Claude's folder the session gets only its own transcripts, kept where a resume and the worker find them.
claude_dir=$(realpath -m "${claude_dir/#\~\//$HOME/}")
mounts+=(--tmpfs "$claude_dir")
if [[ -n ${AGENT_WORKER_SESSION_ID:-} ]]; then
  cwd=$(pwd -P)
  project=${cwd//[^[:alnum:]]/-}
  inside=projects/$project kept=projects/sandbox-$AGENT_WORKER_SESSION_ID
  if ((${#cwd} > 200)) || [[ $cwd == *[![:ascii:]]* ]]; then
    inside=projects # Claude Code's name for such a folder cannot be foreseen.
  elif [[ -n ${AGENT_WORKER_BRANCH:-} ]]; then
    kept=$inside # No other task works in this folder.
  fi
  (umask 077 && mkdir -p "$claude_dir/$kept")
  mounts+=(--bind "$claude_dir/$kept" "$claude_dir/$inside" --chdir "$cwd")
fi

unset SSH_AUTH_SOCK SSH_AGENT_PID DBUS_SESSION_BUS_ADDRESS XDG_{RUNTIME_DIR,CACHE_HOME,CONFIG_HOME,DATA_HOME,STATE_HOME}
export TMPDIR=/tmp CLAUDE_CODE_TMPDIR=/tmp CLAUDE_CONFIG_DIR=$claude_dir DISABLE_AUTOUPDATER=1
# No --die-with-parent: after a crash the worker ends the CLI gently, so that it still saves its cost.
exec bwrap --unshare-all --share-net --cap-drop ALL --new-session "${mounts[@]}" --remount-ro / "$claude" "$@"
