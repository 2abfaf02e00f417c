name: read-source
description: Queries a table that is in a file or at a URL.
inputs: [source, select, rest]

steps:
  - id: fetched
    tool: http_fetch
    why: Fetch the source.
    when: ${{ source.matches('^(?i)https?://') }}
    args:
      url: ${{ source }}
    keep:
      is_json: ${{ fetched.ran && text(fetched.result.body) != fetched.result.body }}
      file: "${{ fetched.ran ? 'fetched.csv' : source }}"

  - id: saved_text
    tool: write_file
    why: Keep what was fetched, to read it as a table.
    when: ${{ fetched.ran && !is_json }}
    guards:
      - that: ${{ !fetched.result.truncated }}
        why: The whole source must have arrived.
    args:
      path: fetched.csv
      content: ${{ fetched.result.body }}

  - id: saved_rows
    tool: export_table
    why: Keep the fetched rows, to read them as a table.
    when: ${{ is_json }}
    args:
      path: fetched.csv
      rows: ${{ fetched.result.body }}

  - id: layout
    tool: query_table
    why: See which table the source holds.
    args:
      files: ["${{ file }}"]

  - id: found
    tool: query_table
    why: Read it.
    args:
      files: ["${{ file }}"]
      query: SELECT ${{ select }} FROM ${{ sql_name(layout.result.tables[0].name) }} ${{ rest }}
    keep:
      cited: "${{ fetched.ran ? ['fetched', 'found'] : ['found'] }}"

check:
  - that: ${{ !found.result.truncated }}
    why: Every row must have been read.

result: ${{ found.result.rows }}
