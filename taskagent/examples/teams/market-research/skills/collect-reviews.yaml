name: collect-reviews
description: Reads reviews from one source, and makes a claim of what buyers think of each product.
inputs: [source]

steps:
  - id: table
    skill: read-source
    why: Average each product's stars. Sites never agree on an average, but they can on what it means.
    args:
      source: ${{ source }}
      select: >-
        product, count(*) AS reviews,
        CASE WHEN avg(stars) >= 3.5 THEN 'like' WHEN avg(stars) <= 2.5 THEN 'dislike' ELSE 'are split on' END AS opinion
      rest: WHERE stars BETWEEN 1 AND 5 GROUP BY product
    keep:
      reviews: ${{ sum(pluck(table.result, 'reviews')) }}

result: |-
  ${{ {
    'conclusions': {'reviews': reviews},
    'evidence': {'summary': 'Averaged ' + number(reviews) + ' reviews.', 'steps': table.steps.cited},
    'confidence': 0.7,
    'claims': table.result.map(row, {
      'subject': 'opinion of ' + text(row.product),
      'value': row.opinion,
      'statement': 'Buyers ' + row.opinion + ' ' + text(row.product) + '.',
      'source': source,
      'steps': table.steps.cited
    })
  } }}
