"""Identity, pose and expression of each generator on pairs files, judged by dlib.

python benchmarks/quality.py PAIRS.csv... [--generator NAME]... [--sheets FOLDER]
"""

import argparse
from pathlib import Path

from swapcli import Swapper
from swapcli.evaluation import report
from swapcli.evaluation.run import evaluate

COLUMNS = ("failures", "identity_distance", "match", "pose_error", "expression_error", "same_person_error")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, nargs="+")
    parser.add_argument("--generator", action="append")
    parser.add_argument("--sheets", type=Path, help="write a contact sheet of each run here")
    arguments = parser.parse_args()
    print("generator", "pairs", *COLUMNS, sep="\t")
    for generator in arguments.generator or ("mesh", "transformer", "faceswapper"):
        swapper = Swapper(generator)
        for pairs in arguments.pairs:
            found = evaluate(swapper, pairs, judge="dlib")
            values = (found.summary[name] for name in COLUMNS)
            print(generator, pairs.name, *(value if value is None else round(value, 3) for value in values), sep="\t")
            if arguments.sheets:
                report.write(found, arguments.sheets / f"{generator}-{pairs.stem}")


if __name__ == "__main__":
    main()
