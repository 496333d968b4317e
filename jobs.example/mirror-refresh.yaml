# Brings each org's memory up to date. It needs no other job, so that their failure cannot leave memory stale.
name: mirror-refresh
at: "03:47"
org: all
kind: command
argv: [agent-worker, mirror]
