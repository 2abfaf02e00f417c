# PowerShell's commands that change nothing, with their aliases, in lower case.
commands:
  reads: get-content gc cat type import-csv format-hex
  searches: select-string sls
  lists: >
    get-childitem gci ls dir get-item gi test-path resolve-path split-path join-path get-filehash get-acl set-location cd sl
    write-output echo
  shapes: >
    select-object select sort-object sort measure-object measure group-object group where-object where format-table ft
    format-list fl out-string out-null convertto-json convertfrom-json convertto-csv write-host get-location pwd get-date
    get-process ps get-service get-command gcm get-member
# Programs that take the same arguments on every system, and are judged by the shell's tables.
programs: git gh docker kubectl helm terraform npm pnpm yarn node python pip uv pytest cargo go dotnet rg whoami hostname
