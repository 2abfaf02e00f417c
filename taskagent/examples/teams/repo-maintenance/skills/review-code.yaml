name: review-code
description: Lints a repository's Python files, and lists the findings.
inputs: [repository, rules]

steps:
  - id: linted
    tool: lint
    why: Run the linter.
    args:
      folder: ${{ repository }}
      rules: ${{ rules }}
      limit: 25
    keep:
      summary: Ruff checked ${{ linted.result.files }} files and skipped ${{ size(linted.result.skipped) }}.

result: |-
  ${{ {
    'conclusions': {'findings': linted.result.findings, 'total': linted.result.total},
    'evidence': {'summary': summary, 'steps': ['linted']},
    'confidence': double(linted.result.files) / double(linted.result.files + size(linted.result.skipped))
  } }}
