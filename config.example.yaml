# Copy this file to ~/.config/agent-worker/config.yaml. docs/reference/configuration.md describes every key.
# Relative paths start at this file's folder. Commented values are the defaults, unless marked "e.g.".
# Secrets do not go here: put them in a file named `env` beside this one (NAME=value, mode 0600).

constellation_root: ~/agents       # holds <org>/agent-context and <org>/<repo>

orgs:
  - name: acme
    # notion_token_env: NOTION_TOKEN
    # linear_token_env: LINEAR_API_KEY
    # forge: {kind: github, token_env: FORGE_TOKEN, poll: 2m}   # e.g.; see docs/guide/forges.md
    # env_file: acme.env           # e.g.; variables that only this org's runs get
    # tasks: {model: opus}         # e.g.; overrides `tasks` below for this org
    repos:
      site:                        # overrides it again for one repository
        setup: [npm, ci]
        allowed_tools: ["Bash(npm test:*)"]

poll_seconds: 30
max_sessions: 1                    # an org or a repository can have a lower cap
# keep_awake: true                 # no sleep while a run is live
# jobs_dir: jobs                   # e.g.; one YAML file for each job
# agents_dir: agents               # e.g.; one Markdown file for each standing agent
# state_dir: ~/.local/state/agent-worker
# workspaces_dir: ~/.local/share/agent-worker/workspaces
# disk: {min_free: 1GiB, keep_runs: 30d}
# dashboard: 127.0.0.1:7411       # e.g.; `status` prints its link
# telegram: {}                     # e.g.; a bot whose token is in TELEGRAM_BOT_TOKEN
# timezone: Europe/Helsinki        # e.g.; the host's by default

# notify: {webhook_env: ALERT_WEBHOOK}   # e.g.; or {command: [PROGRAM]}
# budget:                          # e.g.; none by default, and an org can have its own
#   day_usd: 20                    # at list price; also week_usd and day_runs
#   reserve: 0.3                   # keep this share of each subscription window for yourself
#   hours: "22:00-07:00"

claude:
  bin: claude                      # or an argv, to wrap it; see docs/reference/sandbox.md
  allow_overage: false             # go on when work is billed as extra usage
  # base_url: https://gateway.example   # e.g.

codex:                             # only where `runner` lists it; see docs/guide/runners.md
  bin: codex
  network: false                   # whether its commands may use the network
  allow_overage: false             # go on when work is paid for with bought credits
  # home: ~/codex-worker           # e.g.; under state_dir by default
  # model: local-model             # e.g.
  # server: {base_url: "http://127.0.0.1:8080/v1", context_window: 128000, key_env: MODEL_KEY}   # e.g.

notion:
  requests_per_minute: 150         # per token, with a burst of 30
  settle: 45s                      # how long a query may lag behind a write

postgres:                          # for `claim: postgres` and shared jobs; see docs/guide/hosts.md
  url_env: AGENT_WORKER_POSTGRES_URL
  lease: 2m                        # how long a silent host keeps its cards
  prefer_workspace: 30m            # how long feedback waits for the host that has the workspace

tasks:
  # model: sonnet                  # e.g.; the CLI's default otherwise
  permission_mode: acceptEdits
  allowed_tools: []                # commands a session may run, e.g. "Bash(cargo test:*)"
  sandbox: false                   # true allows all of Bash, confined; needs bubblewrap and socat
  # sandbox: {domains: [registry.npmjs.org], read: [~/.npmrc], write: []}   # e.g.
  add_dirs: []
  mcp_servers: {}
  engines: []                      # read-only subagents, e.g. [memory, epistemic]
  runner: claude                   # or codex, or a list in order of preference
  max_turns: 100
  # max_tokens: 2000000            # e.g.; per claim, on any runner
  # max_cost_usd: 5                # e.g.; per claim, at list price
  timeout: 2h                      # per claim
  stall_after: 10m                 # ends a run that has gone silent
  approval:
    mode: "off"                    # or ask, strict, engine
    # command: [./approve.sh]      # e.g.; without one, a person answers in `attention`
    timeout: 330s
  plan: false                      # true: a session only reads until you approve its plan
  attempts: 3                      # per claim
  backoff: 30s                     # before the second attempt; doubles, up to 10m
  isolation: worktree              # or `none`, to work in the checkout itself
  # base: origin/develop           # e.g.; the remote's default branch otherwise
  copy: []                         # untracked files to bring from the checkout, e.g. .env
  expose_token: false              # give the session the token of its org's tracker
  setup: []                        # an argv or a list of them, run once in a new workspace
  # check: [npm, test]             # e.g.; must exit 0 before Review
  check_rounds: 2                  # how often its failure goes back to the session
  check_timeout: 30m
  # after: [agent-worker, publish] # e.g.; run after a good hand-back
  after_timeout: 10m
  # follow: {}                     # e.g.; rounds for a pull request's CI, reviews and conflicts; needs `forge`
  stack: false                     # true: a blocker in Review counts as done
