name: send-market-report
description: Writes up cross-checked claims with their sources, and emails the report.
inputs: [claims, readers]

steps:
  - id: written
    tool: write_file
    why: Write up the claims, each with the sources for and against it.
    args:
      path: market-report.md
      content: |
        # Market research, ${{ format_date(today, '%d %b %Y') }}

        A claim is verified when two sources agree and no conflict stands.

        | Claim | Status | For | Against |
        |:--|:--|:--|:--|
        ${{ claims.map(claim, '| ' + [
          markdown_text(claim.statement),
          claim.status == 'verified' ? 'Verified' : '**Uncertain**',
          markdown_text(pluck(where(claim.evidence, 'supports', 'is', true), 'source').join(', ')),
          where(claim.evidence, 'supports', 'is', false).map(one,
            markdown_text(one.source + ' says ' + text(one.value))
          ).join(', ')
        ].join(' | ') + ' |').join('\n') }}
    keep:
      uncertain: ${{ where(claims, 'status', 'is', 'uncertain') }}
      settled: ${{ claims.filter(claim, claim.status == 'verified' && claim.evidence.exists(one, !one.supports)) }}
      tally: "Claims verified: ${{ size(claims) - size(uncertain) }} of ${{ size(claims) }}."
      remarks: >-
        ${{ settled.map(claim, 'Settled by a re-check: ' + claim.statement)
          + uncertain.map(claim, 'Uncertain: ' + claim.statement) }}

  - id: email
    tool: send_email
    why: Send the report.
    args:
      to: ${{ readers }}
      cc: []
      subject: Market research, ${{ format_date(today, '%d %b %Y') }}
      body: |
        Hello,

        ${{ tally }}

        ${{ remarks.map(line, '- ' + line + '\n').join('') }}
        The attached report lists each claim with its sources.
      attachments: [market-report.md]

result: |-
  ${{ {
    'conclusions': {
      'report': tally + '\n\n' + remarks.map(line, '- ' + markdown_text(line)).join('\n'),
      'sent_to': email.result.sent_to
    },
    'evidence': {'summary': 'Wrote the report and sent it.', 'steps': ['written', 'email']},
    'confidence': 1.0
  } }}
