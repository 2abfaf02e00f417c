name: collect-prices
description: Reads competitors' prices from one source, and makes a claim of each.
inputs: [source]

steps:
  - id: table
    skill: read-source
    why: Read the prices.
    args:
      source: ${{ source }}
      select: DISTINCT competitor, product, price
      rest: WHERE typeof(price) IN ('integer', 'real') AND competitor != '' AND product != '' ORDER BY 1, 2

result: |-
  ${{ {
    'conclusions': {'prices': size(table.result)},
    'evidence': {'summary': 'Read ' + number(size(table.result)) + ' prices.', 'steps': table.steps.cited},
    'confidence': 0.8,
    'claims': table.result.map(row, {
      'subject': 'price of ' + text(row.product) + ' at ' + text(row.competitor),
      'value': row.price,
      'statement': text(row.competitor) + ' sells ' + text(row.product) + ' for $' + number(row.price, 2) + '.',
      'source': source,
      'steps': table.steps.cited
    })
  } }}
