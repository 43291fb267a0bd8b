"""Many random kills during changes to an index. `testkit.soak` says what is checked."""

import argparse
import json

from testkit.soak import soak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(json.dumps(soak(arguments.kills, arguments.seed)))


if __name__ == "__main__":
    main()
