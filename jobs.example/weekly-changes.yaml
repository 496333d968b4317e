# Each Monday, turns the week's commits into a few lines for the team. A week without commits spends no tokens.
# Set `cwd` to a checkout, and let the last step post its standard input wherever your team reads.
name: weekly-changes
cron: "0 6 * * MON"
# cwd: acme/site
timeout: 10m
steps:
  - name: collect
    argv: [git, log, --since=7 days ago, --no-merges, --shortstat, "--format=%h %s%n%b"]
  - name: summarise
    only_if: [grep, -q, .]
    prompt: |
      These are last week's commits. Say in at most ten lines what changed for users, and name
      each commit that looks risky. Write no journal entry.
    permission_mode: dontAsk
    max_turns: 10
    max_cost_usd: 0.5
  - name: deliver
    argv: [sh, -c, 'cat > "$HOME/weekly-changes.md"']
