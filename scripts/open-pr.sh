#!/usr/bin/env bash
# For `tasks.after`: commits a task's work, pushes its branch, and opens or updates its pull request.
# Each step is skipped once it is done, so it is safe to run again. The last line is for the card.
set -euo pipefail

fail() {
  echo "open-pr.sh: $1" >&2
  exit 1
}

if (($# > 1)) || [[ $# == 1 && $1 != --draft ]]; then
  echo "usage: open-pr.sh [--draft], as tasks.after; see docs/guide/checks.md" >&2
  exit 2
fi
for name in AGENT_WORKER_WORKSPACE AGENT_WORKER_REPORT_FILE; do
  [[ -n ${!name:-} ]] || fail "$name is not set; run this as tasks.after"
done
branch=${AGENT_WORKER_BRANCH:-}
[[ -n $branch ]] || fail "the task has no branch of its own; use 'isolation: worktree'"
command -v gh >/dev/null || fail "gh is not on PATH; install the GitHub CLI and run 'gh auth login'"
export GIT_TERMINAL_PROMPT=0 GH_PROMPT_DISABLED=1

cd "$AGENT_WORKER_WORKSPACE"
[[ $(git symbolic-ref --quiet HEAD) == "refs/heads/$branch" ]] || fail "the workspace is not on $branch"
git remote get-url origin >/dev/null 2>&1 || fail "the repository has no remote named origin"

title=${AGENT_WORKER_TASK_TITLE:-$branch}
title=${title:0:200}
body=$(mktemp)
trap 'rm -f "$body"' EXIT
{
  # A path on this machine means nothing to a reviewer.
  sed '/^Workspace: /d' "$AGENT_WORKER_REPORT_FILE"
  if [[ ${AGENT_WORKER_TASK_URL:-} == http* ]]; then printf '\nTask: %s\n' "$AGENT_WORKER_TASK_URL"; fi
} >"$body"

git add --all
# What `copy` brought is often secret, and not always ignored.
while IFS= read -r path; do
  [[ -z $path ]] || git --literal-pathspecs reset --quiet -- "$path"
done <<<"${AGENT_WORKER_COPIED:-}"
if ! git diff --cached --quiet; then
  git commit --quiet --cleanup=whitespace --file=- <<<"$title" >&2 || fail "git could not commit"
fi

others=
for other in ../*/; do
  if [[ -f $other.git && ! $other -ef . && -n $(git -C "$other" status --porcelain) ]]; then
    others+=" $(basename "$other")"
  fi
done
others=${others:+ (not included: the changes in$others)}

base=${AGENT_WORKER_BASE:-origin/HEAD}
if [[ $(git rev-list --count "$base..HEAD" -- 2>/dev/null) == 0 ]]; then
  echo "No pull request: $branch has nothing that $base lacks.$others"
  exit 0
fi
git push --quiet origin "refs/heads/$branch:refs/heads/$branch" ||
  fail "the work is committed, but origin did not take $branch; if it has newer commits, pull them into the workspace"

# Left to itself, gh prefers a remote named upstream. The URL is not passed, since it may hold a password.
address='^([a-z+]+://)?([^/]*@)?([^/:]+)(:[0-9]+/|[:/]+)([^/]+/[^/]+)/?$'
[[ $(git remote get-url origin) =~ $address || $(git config remote.origin.url) =~ $address ]] ||
  fail "the work is pushed, but origin's URL names no host, owner and repository"
scheme=${BASH_REMATCH[1]} host=${BASH_REMATCH[3]} repo=${BASH_REMATCH[5]%.git}
if [[ $scheme != http* ]]; then
  # It may be an alias from ~/.ssh/config.
  real=$(ssh -G -- "$host" 2>/dev/null | sed -n 's/^hostname //p') || true
  host=${real:-$host}
fi
host=${host/#ssh.github.com/github.com}

# The branch of a fork can have the same name.
url=$(gh pr list --repo="$host/$repo" --head="$branch" --state=open --json=url,isCrossRepository \
  --jq='map(select(.isCrossRepository | not))[0].url // empty')
if [[ -n $url ]]; then
  # In older versions, `gh pr edit` asks for a field that GitHub has removed.
  gh api --hostname="$host" --method=PATCH "repos/$repo/pulls/${url##*/}" --raw-field="title=$title" --field="body=@$body" >/dev/null
  echo "Updated the pull request: $url$others"
else
  options=("$@")
  if [[ ${base#origin/} != HEAD ]] && git show-ref --quiet --verify "refs/remotes/origin/${base#origin/}"; then
    options+=("--base=${base#origin/}")
  fi
  url=$(gh pr create --repo="$host/$repo" --head="$branch" --title="$title" --body-file="$body" ${options[@]+"${options[@]}"} | tail -n 1)
  echo "Opened a pull request: $url$others"
fi
