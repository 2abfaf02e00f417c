"""Where the hook starts when it is one file. Any Python must be able to read this, to say that it is too old."""

import sys

if sys.version_info < (3, 9):  # noqa: UP036
    sys.stderr.write("taskagent's hook needs Python 3.9 or later, and this is " + sys.version.split()[0] + ".\n")
    sys.exit(2)

from taskagent.integrations.claude_code.command import main

sys.exit(main(["claude-code"] + sys.argv[1:], file=sys.argv[0]))  # noqa: RUF005
