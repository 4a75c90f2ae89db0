# The config of every node in compose.yaml. See docs/cluster.md.
agent_runtime: acp:echo # No model, for trying the wiring. Name your own brain here.
operator_mcp:
  tools: [memory_*, beads_*, notes_*, ask_human]
database: ${DATABASE_URL}
