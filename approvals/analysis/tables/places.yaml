# Regular expressions, in which spaces and line breaks mean nothing.
sockets: /(?:dev/(?:tcp|udp)|inet[46]?/(?:tcp|udp)/[^/]*)/(?P<host>[^/]*)
sinks: /dev/(?:null|stdout|stderr|tty|fd/[12])
secret_hosts: 169\.254\.\d+\.\d+ | metadata(?:\.google\.internal)? | 100\.100\.100\.200 | \[fd00:ec2::254\] | \d+ | 0x.*

# Hidden files decide what git, CI, an editor or a coding agent runs, and whether it asks first. So do a few others.
controlling_files: >
  (?i: / (?: \. (?! (?: (?:git|docker|eslint|prettier|npm)ignore | gitkeep | editorconfig | env\.(?:example|sample|template)
                      | (?:eslint|prettier|stylelint|babel|coverage|pylint|browserslist)rc[\w.]* | flake8 | rspec | nvmrc | [\w-]+-version ) $
                 | (?: venv | tox | \w+_cache | changeset | storybook | next | build | bin | pnpm | (?:claude/)?worktrees/[^/]+ ) (?:/|$)
                 | github/(?:issue_template/.*|[^/]*\.md)$ | \.\.$ )
           | (?: lefthook[\w.-]* | (?:opencode|crush|mcp|devcontainer)\.jsonc? | mise\.toml | [^/]*\.code-workspace | codeowners
               | (?:claude|agents|gemini)(?:\.\w+)?\.md | jenkinsfile | (?:azure|bitbucket)-pipelines\.yml ) $ ) )
wider_than_a_project: >
  /+ (?:private/)? (?: | usr(?:/local)? | var | opt | srv | tmp | home | Users
  | (?: etc | boot | dev | proc | sys | (?:usr/(?:local/)?)? (?:s?bin|lib) ) (?:/.*)?
  | (?: root | (?:home|Users)/[^/]+ ) (?: /\.config | /\.local(?:/bin)? )? )

# Words in the path of an address which suggest that fetching it does something.
acting_paths: >
  delete remove destroy drop purge flush clear reset restart reboot reload shutdown stop start kill quit cancel create add
  update set send trigger deploy approve confirm unsubscribe subscribe logout enable disable exec execute run hook hooks
  webhook webhooks transfer pay refund
