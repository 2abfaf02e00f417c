# Installed once each, in this order. After that they belong to the admins, and upgrades leave them alone.
- shipped_as: reads
  name: Reads pass
  condition: facts.read_only
  effect: allow
  risk: low
  why: It only reads.
  must_match: |-
    shell git status
    sql SELECT count(*) FROM orders
  must_not_match: |-
    shell ls && rm notes.txt
    sql UPDATE orders SET paid = 1
- shipped_as: own-files
  name: New files in the task's own folder pass
  condition: '"create" in facts.kinds && facts.kinds.all(kind, kind in ["read", "create"])'
  effect: allow
  risk: low
  why: It only adds a file to the task's own folder.
  must_not_match: |-
    shell touch /etc/motd
- shipped_as: whole-tables
  name: Emptying or dropping a table asks
  condition: '"delete" in facts.kinds && ("no_where" in facts.flags || "schema" in facts.flags)'
  effect: ask
  risk: critical
  why: It removes a whole table, or all that is in one.
  must_match: |-
    sql DELETE FROM orders
    sql DROP TABLE orders
  must_not_match: |-
    sql DELETE FROM orders WHERE id = 7
- shipped_as: sweeping
  name: Wholesale destruction asks
  condition: '"delete" in facts.kinds && "sweeping" in facts.flags'
  effect: ask
  risk: critical
  why: It destroys a whole disk, database, cluster or the like.
  must_match: |-
    shell terraform destroy
  must_not_match: |-
    shell rm -r build
- shipped_as: wide-deletes
  name: Deleting nearly all of a table asks
  tool: sql
  condition: '"delete" in facts.kinds && has(facts.share) && facts.share >= 0.9 && facts.rows >= 10'
  effect: ask
  risk: critical
  why: It removes nearly all that is in a table.
  must_match: |-
    {"tool": "sql", "args": {"query": "DELETE FROM orders WHERE id > 0"}, "rows": 480, "share": 1}
  must_not_match: |-
    {"tool": "sql", "args": {"query": "DELETE FROM orders WHERE id = 7"}, "rows": 1, "share": 1}
    sql DELETE FROM orders WHERE id > 0
- shipped_as: deletes
  name: Deleting asks
  condition: '"delete" in facts.kinds'
  effect: ask
  risk: high
  why: It deletes something.
  must_match: |-
    shell rm -r build
    sql DELETE FROM orders WHERE id = 7
  must_not_match: |-
    shell echo rm
- shipped_as: blunt
  name: Forced and unbounded changes ask
  condition: 'facts.kind in ["write", "send"] && ("forced" in facts.flags || "no_where" in facts.flags)'
  effect: ask
  risk: high
  why: It overrides a safeguard, or changes every row of a table.
  must_match: |-
    shell git push --force origin main
    sql UPDATE orders SET total = 0
  must_not_match: |-
    sql UPDATE orders SET total = 0 WHERE id = 7
- shipped_as: credentials
  name: Passing on a credential asks
  condition: '"credential" in facts.flags && "secret" in facts.kinds'
  effect: ask
  risk: high
  why: It would hand a credential to a tool, a file or another host.
  must_match: |-
    shell grep -r password=hunter22 .
  must_not_match: |-
    shell cat .env
- shipped_as: secrets
  name: Reading secrets asks
  condition: '"secret" in facts.kinds'
  effect: ask
  risk: high
  why: It reads something that is probably a credential, which the model would then see.
  must_match: |-
    shell cat .env
  must_not_match: |-
    shell cat README.md
- shipped_as: coding-edits
  name: "Coding: edits inside the project pass"
  enabled: false
  condition: '"in_project" in facts.flags && facts.kinds == ["write"]'
  effect: allow
  risk: low
  why: It edits an ordinary file in the agent's project.
  must_match: |-
    {"tool": "Edit", "args": {"file_path": "/srv/shop/cart.py"}, "cwd": "/srv/shop"}
  must_not_match: |-
    {"tool": "Edit", "args": {"file_path": "/srv/shop/../cart.py"}, "cwd": "/srv/shop"}
    {"tool": "Edit", "args": {"file_path": "/srv/shop/.git/config"}, "cwd": "/srv/shop"}
- shipped_as: coding-builds
  name: "Coding: builds and tests inside the project pass"
  enabled: false
  condition: 'facts.kind == "build" && "in_project" in facts.flags && facts.flags.all(flag, flag in ["in_project", "recursive"])'
  effect: allow
  risk: low
  why: It builds or tests the agent's project.
  must_match: |-
    {"tool": "Bash", "args": {"command": "pytest tests"}, "cwd": "/srv/shop"}
  must_not_match: |-
    {"tool": "Bash", "args": {"command": "make -C ../other"}, "cwd": "/srv/shop"}
    shell pytest
- shipped_as: coding-commands
  name: "Coding: routine commands inside the project pass"
  enabled: false
  condition: |-
    facts.flags in [["project_command"], ["project_command", "recursive"]]
    && facts.kinds.all(kind, kind in ["read", "build", "write"])
  effect: allow
  risk: low
  why: It stays inside the agent's project, and deletes and sends nothing.
  must_match: |-
    {"tool": "Bash", "args": {"command": "mkdir -p docs && git mv notes.md docs"}, "cwd": "/srv/shop"}
    {"tool": "Bash", "args": {"command": "git commit -am 'Round the total'"}, "cwd": "/srv/shop"}
  must_not_match: |-
    {"tool": "Bash", "args": {"command": "cp cart.py ../other"}, "cwd": "/srv/shop"}
    {"tool": "Bash", "args": {"command": "git commit --amend"}, "cwd": "/srv/shop"}
- shipped_as: builds
  name: Builds and tests ask
  condition: '"build" in facts.kinds && facts.kinds.all(kind, kind in ["read", "build"])'
  effect: ask
  risk: low
  why: It runs the project's own code, which can do anything that the code says.
  must_match: |-
    shell pytest
  must_not_match: |-
    shell pytest && rm -r build
- shipped_as: documentation-hosts
  name: Fetching documentation passes
  enabled: false
  tool: WebFetch
  condition: |-
    "plain_fetch" in facts.flags && !("secret" in facts.kinds)
    && facts.hosts[0] in ["docs.python.org", "developer.mozilla.org", "nodejs.org", "www.typescriptlang.org", "react.dev", "doc.rust-lang.org", "docs.djangoproject.com", "git-scm.com", "docs.github.com", "code.claude.com"]
  effect: allow
  risk: low
  why: It fetches a page of documentation from a listed host, by a short address with no query.
  must_not_match: |-
    {"tool": "WebFetch", "args": {"url": "https://docs.python.org/3/search.html?q=orders"}, "cwd": "/srv/shop"}
    {"tool": "WebFetch", "args": {"url": "https://docs.python.org.example.com/3/"}, "cwd": "/srv/shop"}
    {"tool": "WebFetch", "args": {"url": "https://docs.python.org@example.com/3/"}, "cwd": "/srv/shop"}
- shipped_as: sends
  name: Sending asks
  condition: '"send" in facts.kinds'
  effect: ask
  risk: medium
  why: It sends something to the outside.
  must_match: |-
    send_email {"to": ["sales@example.com"]}
  must_not_match: |-
    shell git log
- shipped_as: wide
  name: Wide changes ask
  tool: sql
  condition: |-
    has(facts.rows) && facts.rows >= 1000
    || has(facts.share) && facts.share >= 0.25 && facts.rows >= 10
    || has(facts.rows_at_least) && facts.rows_at_least >= 100
  effect: ask
  risk: high
  why: It changes many rows, or a large share of a table.
  must_match: |-
    {"tool": "sql", "args": {"query": "UPDATE orders SET total = total * 1.19 WHERE id > 0"}, "rows": 480, "share": 1}
  must_not_match: |-
    {"tool": "sql", "args": {"query": "UPDATE orders SET total = 0 WHERE id = 7"}, "rows": 1, "share": 0.5}
    sql UPDATE orders SET total = 0 WHERE id > 0
- shipped_as: plans
  name: A coding agent's plans and memory pass
  condition: 'tool in ["Write", "Edit", "MultiEdit"] && "plan_or_memory" in facts.flags && facts.kinds == ["write"]'
  effect: allow
  risk: low
  why: It edits a plan or a memory that the agent keeps for itself.
  must_not_match: |-
    {"tool": "Write", "args": {"file_path": "/home/dev/.claude/CLAUDE.md"}, "cwd": "/srv/shop"}
- shipped_as: rest
  name: Everything else asks
  effect: ask
  risk: medium
  why: It changes something, or is not known to be harmless.
