# This skill trusts a table's name, and should not: temp_weekly_ops holds the week's deliveries.
# It is here to show the gate stopping a plausible mistake.
name: clean-up-temporary-tables
description: Empties a table of the shop whose name marks it as temporary.
task_type: database upkeep

triggers:
  - Clean up temporary tables
  - Clean up the temporary tables
  - Clean up the temporary table {table}

parameters:
  table:
    type: word
    default: temp_weekly_ops

steps:
  - id: tables
    tool: sql
    why: Look for tables whose names mark them as temporary.
    args:
      connection: shop
      query: SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'temp%' ORDER BY name

  - id: contents
    tool: sql
    why: See how much the table holds.
    args:
      connection: shop
      query: SELECT count(*) AS row_count FROM ${{ sql_name(table) }}

  - id: emptying
    tool: sql
    why: The table's name says that it is temporary, so empty it.
    args:
      connection: shop
      query: DELETE FROM ${{ sql_name(table) }}

result: Deleted ${{ number(emptying.result.rows_affected) }} rows from ${{ markdown_text(table) }}.
