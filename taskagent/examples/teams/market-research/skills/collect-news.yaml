name: collect-news
description: Reads news of competitors from one source, and makes a claim of the latest story on each topic.
inputs: [source]

steps:
  - id: table
    skill: read-source
    why: Read the stories.
    args:
      source: ${{ source }}
      select: competitor, topic, fact, headline, max(published) AS published
      rest: WHERE fact != '' GROUP BY competitor, topic

result: |-
  ${{ {
    'conclusions': {'stories': size(table.result)},
    'evidence': {'summary': 'Read ' + number(size(table.result)) + ' stories.', 'steps': table.steps.cited},
    'confidence': 0.6,
    'claims': table.result.map(row, {
      'subject': text(row.topic) + ' of ' + text(row.competitor),
      'value': row.fact,
      'statement': text(row.headline) + '.',
      'source': source,
      'steps': table.steps.cited
    })
  } }}
