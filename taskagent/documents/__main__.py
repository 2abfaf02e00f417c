import json
import sys

from taskagent.documents.process import answer

if __name__ == "__main__":
    answer(**json.loads(sys.argv[1]))
