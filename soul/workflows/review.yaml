# For a second opinion from another model, give a step its own brain, such as `runtime: acp:codex`.
name: review
description: Reviews code from three angles at once, checks the findings, and reports those that hold.
inputs:
  - { name: target, description: "What to review: files in the working directory, or a pasted diff", required: true }
steps:
  - id: correctness
    subagent: reviewer
    prompt: |
      Review this for correctness alone: wrong results, edge cases, races and unhandled failures.

      {{ inputs.target }}
  - id: security
    subagent: reviewer
    prompt: |
      Review this for security alone: untrusted input, missing checks of rights, and leaked secrets.

      {{ inputs.target }}
  - id: design
    subagent: reviewer
    prompt: |
      Review this for design alone: needless complexity, repeated logic, misleading names and missing tests.

      {{ inputs.target }}
  - id: verify
    subagent: verifier
    depends_on: [correctness, security, design]
    prompt: |
      Check each finding against the code under review, and restate it with your verdict.

      # Under review
      {{ inputs.target }}

      # Correctness
      {{ steps.correctness.output }}

      # Security
      {{ steps.security.output }}

      # Design
      {{ steps.design.output }}
  - id: report
    subagent: synthesizer
    depends_on: [verify]
    prompt: |
      Write the review from these checked findings. Say first whether the code is ready, then list what holds, worst first.

      {{ steps.verify.output }}
