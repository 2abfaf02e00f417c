# Database clients. `harmless` matches their own commands that only show things, and `stands_for` replaces those.
# `own_command` matches any other command of the client's that is left among the SQL.
psql:
  dialect: postgres
  harmless: ^[\ \t]*\\(?:d[A-Za-z]*|l|list|z|x|t|a|timing|conninfo|sf|sv|q|encoding)\+?(?:[\ \t]+(?:[\w.*?+]+|"\w+"))*[\ \t]*;?$
  stands_for: ""
  own_command: \\\S*
mysql:
  dialect: mysql
  harmless: \\[Gg](?=[\ \t;]*$)
  stands_for: " ;"
  own_command: \\\S* | ^[\ \t]*(?i:system|source|tee|pager|edit|delimiter|connect)[\ \t]
sqlite:
  dialect: sqlite
  harmless: &dot_commands >
    ^\.(?:tables|schema|fullschema|indexes|indices|databases|dbinfo|dump|headers?|mode|width|show|timer|quit|exit|help)
    (?:[\ \t]+(?:[\w%]+|--\w+))*[\ \t]*$
  stands_for: ""
  own_command: ^[\ \t]*(?:\.[a-z]\S*|(?i:go)[\ \t]*$|/[\ \t]*$)
duckdb:
  dialect: postgres
  harmless: *dot_commands
  stands_for: ""
  # It also reads a file or an address that is named as a table.
  own_command: ^[\ \t]*\.[a-z]\S* | \w+:// | (?i:\b(?:from|join))\s*['"][^'"./]*[./][^'"]*
