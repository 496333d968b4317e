# Sends the last 24 hours through `notify`, which has to be set. It spends no tokens.
name: morning-digest
at: "07:00"
kind: command
argv: [agent-worker, digest, --send]
