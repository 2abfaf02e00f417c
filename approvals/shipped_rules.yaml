# Installed once each, in this order. After that they belong to the admins, and upgrades leave them alone.
- shipped_as: reads
  name: Reads pass
  condition: facts.read_only
  effect: allow
  risk: low
  why: It only reads.
- shipped_as: own-files
  name: New files in the task's own folder pass
  condition: '"create" in facts.kinds && facts.kinds.all(kind, kind in ["read", "create"])'
  effect: allow
  risk: low
  why: It only adds a file to the task's own folder.
- shipped_as: deletes
  name: Deleting asks
  condition: '"delete" in facts.kinds'
  effect: ask
  risk: high
  why: It deletes something, which may not be possible to undo.
- shipped_as: sends
  name: Sending asks
  condition: '"send" in facts.kinds'
  effect: ask
  risk: medium
  why: It sends something to the outside, which cannot be taken back.
- shipped_as: rest
  name: Everything else asks
  effect: ask
  risk: medium
  why: It changes something, or is not known to be harmless.
