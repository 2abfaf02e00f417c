name: market-research
description: Collects news, prices and reviews of competitors, cross-checks them, and emails a report.
shape: orchestrator
task_type: market research
example: This week's market research

# A source is a CSV, TSV or XLSX file, or a URL that gives CSV or a JSON list of rows.
# List a URL's host on the Connections page first. The samples are made up.
inputs:
  news:  # published, competitor, topic, fact, headline
    - workspace/market/daily-fable.csv
    - workspace/market/tall-tale-times.csv
  prices:  # competitor, product, price
    - workspace/market/price-watch.csv
    - workspace/market/shelf-survey.csv
  reviews:  # product, stars
    - workspace/market/pretend-reviews.csv
    - workspace/market/mythical-ratings.csv
  reference: workspace/market/rivals-price-lists.csv  # like prices, and read only to settle a conflict
  readers: [marketing@example.com]

lead:
  role: Hands each source to a worker, and merges what they find.

members:
  news:
    role: Reads one source of news about competitors.
    goal: Collect the news in ${{ item }}
    for_each: ${{ inputs.news }}
    inputs: {source: "${{ item }}"}
    output: {type: object, required: [stories], properties: {stories: {type: integer}}}
    done: The latest story on each topic is a claim, with the subject "TOPIC of COMPETITOR" and the fact as its value.
    skill: collect-news
    tools: &reading [query_table, http_fetch, write_file, export_table]
    paths: &sources [workspace/market/*]
    budget: &small {max_steps: 12}
    prohibitions: &faithful
      - Claim nothing that your source does not say.
      - Change no shared file.

  prices:
    role: Reads one source of competitors' prices.
    goal: Collect the prices in ${{ item }}
    for_each: ${{ inputs.prices }}
    inputs: {source: "${{ item }}"}
    output: {type: object, required: [prices], properties: {prices: {type: integer}}}
    done: Each price is a claim, with the subject "price of PRODUCT at COMPETITOR" and a number as its value.
    check: ${{ conclusions.prices > 0 }}
    skill: collect-prices
    tools: *reading
    paths: *sources
    budget: *small
    prohibitions: *faithful

  reviews:
    role: Reads one source of buyers' reviews.
    goal: Collect the reviews in ${{ item }}
    for_each: ${{ inputs.reviews }}
    inputs: {source: "${{ item }}"}
    output: {type: object, required: [reviews], properties: {reviews: {type: integer}}}
    done: >-
      Each product has a claim, with the subject "opinion of PRODUCT". Its value is "like" for an average of 3.5 stars
      or more, "dislike" for 2.5 or less, and otherwise "are split on".
    skill: collect-reviews
    tools: *reading
    paths: *sources
    budget: *small
    prohibitions: *faithful

  report:
    role: Writes up the cross-checked claims, and sends the report.
    goal: Write the market report, and send it
    inputs:
      claims: ${{ claims }}
      readers: ${{ inputs.readers }}
    output:
      type: object
      required: [report, sent_to]
      properties: {report: {type: string}, sent_to: {type: array, items: {type: string}}}
    done: The readers have the report. `report` sums it up in Markdown.
    skill: send-market-report
    tools: [write_file, send_email]
    paths: []
    retries: 0
    prohibitions:
      - Never present an uncertain claim as verified.

recheck:
  role: Settles a conflict from a source that neither side used.
  goal: Find out which value is right
  inputs: {reference: "${{ inputs.reference }}"}
  output: {type: object, required: [found], properties: {found: {type: boolean}}}
  done: What the reference says of the subject is a claim with that very subject. If it says nothing, there is no claim.
  skill: recheck-price
  tools: *reading
  paths: *sources
  budget: *small
  prohibitions: *faithful

result: |
  ${{ report.conclusions.report }}

  The report went to ${{ markdown_text(report.conclusions.sent_to.join(', ')) }}.
