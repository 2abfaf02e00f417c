name: repo-maintenance
description: Lints a git repository, and commits the safe fixes once a person has approved the diff.
shape: pipeline
task_type: repository maintenance
example: Tidy up the sample repository

inputs:
  repository: workspace/teapot-timer
  rules: [E4, E7, E9, F, B]  # Ruff's codes

members:
  reviewer:
    role: Reviews code, and changes none.
    goal: List what is wrong in ${{ inputs.repository }}
    inputs:
      repository: ${{ inputs.repository }}
      rules: ${{ inputs.rules }}
    output:
      type: object
      required: [findings, total]
      properties:
        total: {type: integer, description: How many there are. Only the gravest 25 are listed.}
        findings:
          type: array
          maxItems: 25
          items:
            type: object
            required: [type, place, severity, problem, suggestion, edit]
            properties:
              type: {type: string}
              place: {type: string}
              severity: {enum: [high, medium, low]}
              problem: {type: string}
              suggestion: {type: string}
              edit: {type: [object, "null"], required: [path, line, old, new]}
    done: The linter has run, and each finding says enough for someone who cannot open the files.
    skill: review-code
    tools: [lint, read_file, list_files]
    read_only: true
    budget: {max_steps: 20}

  fixer:
    role: Turns a list of findings into one commit.
    goal: Fix what the review of ${{ inputs.repository }} found
    inputs:
      repository: ${{ inputs.repository }}
    output:
      type: object
      required: [commit, fixed, left]
      properties:
        commit: {type: string, description: Empty if there was nothing to commit.}
        fixed: {type: integer}
        left: {type: array, items: {type: string}, description: "Each finding that needs a person, on one line."}
    done: Every finding that can be fixed safely is in one commit, whose message says what changed and why.
    skill: fix-findings
    tools: [commit_edits]
    retries: 0
    budget: {max_steps: 6}
    prohibitions:
      - Change nothing that no finding names.

result: |
  ${{ reviewer.conclusions.total == 0 ? 'The linter found nothing.' : 'Findings: ' + number(reviewer.conclusions.total) + '.' }}
  ${{ fixer.conclusions.commit == '' ? 'There was nothing to commit.'
    : 'Commit ' + markdown_text(fixer.conclusions.commit) + ' fixes ' + number(fixer.conclusions.fixed) + '.' }}
  ${{ size(fixer.conclusions.left) > 0 ? '\nLeft for a person or a later run:\n' : '' }}
  ${{ fixer.conclusions.left.map(line, '- ' + markdown_text(line)).join('\n') }}
