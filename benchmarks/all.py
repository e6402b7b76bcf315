"""Every benchmark in turn, each beside its peers. docs/methods.md has the figures.

    pip install '.[all,bench,test]'
    python benchmarks/all.py [NAME...]

Run it on an idle machine. Those that read public data sets expect them in ../shared/data.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
LABELLED = sorted((HERE.parent.parent / "shared/data/judge").glob("*.jsonl"))
#: Each script runs once with no arguments, unless it is listed here.
ARGUMENTS = {
    "dedupe": [
        [],
        ["--cases", "1000000", "--texts", "short", "--tools", "casewright", "command", "rensa"],
    ],
    "local_judge": [LABELLED],
}


def main():
    known = sorted({path.stem for path in HERE.glob("*.py")} - {"all"})
    if unknown := set(sys.argv[1:]).difference(known):
        sys.exit(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(known)}")
    environment = os.environ | {"AGENTICLENS_DISABLE_LIVE_PRICING": "1"}
    failed = []
    for name in sys.argv[1:] or known:
        for arguments in ARGUMENTS.get(name, [[]]):
            print(f"\n== {name}", flush=True)
            command = [sys.executable, HERE / f"{name}.py", *arguments]
            if subprocess.run(command, env=environment).returncode:
                failed.append(name)
    sys.exit(f"\nmissed a target, or could not run: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
