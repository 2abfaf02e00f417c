"""A module for each tool, named after it; `files` has the four that read, list, write and delete.

They share `schema`, `saving`, `reads`, `databases` and `file_tables`. Behind one tool each are `drawing` (chart),
`sql_preview` (sql) and reports/ (fill_template), and code/ is behind lint and commit_edits.
"""
