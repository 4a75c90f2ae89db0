name: research
description: Researches a question, tests the findings from two sides, and writes a short brief.
inputs:
  - { name: question, description: What you want to know, required: true }
  - { name: audience, description: Who will read the brief, default: a busy colleague }
steps:
  - id: gather
    subagent: researcher
    prompt: "{{ inputs.question }}"
  - id: verify
    subagent: verifier
    depends_on: [gather]
    prompt: |
      Check the claims that this answer to "{{ inputs.question }}" rests on.

      {{ steps.gather.output }}
  - id: challenge
    subagent: antagonist
    depends_on: [gather]
    prompt: |
      Argue against this answer to "{{ inputs.question }}".

      {{ steps.gather.output }}
  - id: brief
    subagent: synthesizer
    depends_on: [verify, challenge]
    prompt: |
      Write a brief of at most 400 words for {{ inputs.audience }}, answering "{{ inputs.question }}".

      # Research
      {{ steps.gather.output }}

      # Checks
      {{ steps.verify.output }}

      # Objections
      {{ steps.challenge.output }}
