name: fix-findings
description: Commits the safe fixes in a list of findings, and lists the rest.
inputs: [repository, previous]

steps:
  - id: committed
    tool: commit_edits
    why: Commit the fixes that the linter holds to be safe.
    when: ${{ previous.conclusions.findings.exists(one, one.edit != null) }}
    args:
      repository: ${{ repository }}
      edits: ${{ pluck(previous.conclusions.findings.filter(one, one.edit != null), 'edit') }}
      message: |
        Fix what the linter found

        ${{ previous.conclusions.findings.filter(one, one.edit != null).map(one,
          '- ' + one.place + ': ' + one.suggestion + ' (' + one.type + ')'
        ).join('\n') }}
    keep:
      left: >-
        ${{ previous.conclusions.findings.filter(one, one.edit == null).map(one,
          one.place + ': ' + one.problem + ' (' + one.type + ', ' + one.severity + ')'
        ) }}

result: |-
  ${{ {
    'conclusions': {
      'commit': committed.ran ? committed.result.commit : '',
      'fixed': committed.ran ? size(committed.args.edits) : 0,
      'left': left
    },
    'evidence': committed.ran
      ? {'summary': 'Committed the fixes.', 'steps': ['committed']}
      : {'summary': 'No finding has a safe fix.', 'steps': []},
    'confidence': 1.0
  } }}
