# Proposes a guardrail for each tool call that sessions keep repeating. A person releases it, or does not.
name: mine-session-waste
at: "03:27"
org: all
kind: claude
needs: [nightly-sweep]
# One day, so that the same loop does not start a session on seven nights.
only_if: [agent-worker, waste, --any, --days, "1"]
prompt: Follow the mine-session-waste skill.
permission_mode: dontAsk
allowed_tools: ["Bash(agent-worker waste:*)"]
max_turns: 40
max_cost_usd: 2
timeout: 20m
