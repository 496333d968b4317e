# Gives a Draft to each session of the last week that has no journal entry.
name: nightly-sweep
at: "03:17"
org: all
kind: claude
only_if: [agent-worker, sweep, --any]
prompt: Follow the sweep-activity-log skill.
permission_mode: dontAsk
allowed_tools: ["Bash(agent-worker sweep:*)"]
max_turns: 10
max_cost_usd: 1
timeout: 15m
