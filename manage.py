#!/usr/bin/env python
from taskagent.cli import main

if __name__ == "__main__":
    main()
