name: recheck-price
description: Looks up a disputed price in a source that neither side used. It claims nothing if that has no such price.
inputs: [subject, reference]

steps:
  - id: table
    skill: read-source
    why: See what the competitor itself asks.
    args:
      source: ${{ reference }}
      select: DISTINCT competitor, product, price
      rest: >-
        WHERE typeof(price) IN ('integer', 'real')
        AND lower('price of ' || product || ' at ' || competitor) = lower(${{ sql_text(subject) }})
    keep:
      is_listed: ${{ size(table.result) > 0 }}

result: |-
  ${{ {
    'conclusions': {'found': is_listed},
    'evidence': {'summary': is_listed ? 'The reference lists it.' : 'The reference does not list it.', 'steps': table.steps.cited},
    'confidence': is_listed ? 0.9 : 0.0,
    'claims': table.result.map(row, {
      'subject': subject,
      'value': row.price,
      'statement': text(row.competitor) + ' sells ' + text(row.product) + ' for $' + number(row.price, 2) + '.',
      'source': reference,
      'steps': table.steps.cited
    })
  } }}
