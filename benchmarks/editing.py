"""CPU time to edit a large suite in place, beside a round trip through ruamel.yaml.

Usage: python benchmarks/editing.py [CASES]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from casewright import edit_suite, load_suite
from casewright.cases.edits import remove_cases, tag_cases, update_case

CASE = """\
  # Seen in production.
  - id: case-{n}
    tags: [billing, smoke]
    input: Why is the bill for order B{n} so much higher than the one I had last month?
    params: {{customer_id: "{n}"}}
    expect:
      contains: [roaming, data]
      tool_order: [find_customer, get_bill]
      max_steps: 4
"""


def timed(label, work, runs=3):
    times = []
    for run in range(runs):
        start = time.process_time()
        work(run)
        times.append(time.process_time() - start)
    print(f"{label:44}{sorted(times)[runs // 2]:7.2f} s", flush=True)


def main(size):
    with tempfile.TemporaryDirectory() as folder:
        path, as_json = Path(folder, "suite.yaml"), Path(folder, "suite.json")
        path.write_text("name: big\ncases:\n" + "".join(CASE.format(n=n) for n in range(size)))
        edit_suite(path, lambda suite: suite, save=as_json)
        print(f"{size:,} cases, {path.stat().st_size / 1e6:.1f} MB")

        def one_field(file, run):
            edit_suite(file, lambda s: update_case(s, f"case-{size // 2}", {"title": f"t{run}"}))

        def tag_all(run, **how):
            edit_suite(path, lambda suite: tag_cases(suite, add=f"tag{run}"), **how)

        timed("load", lambda _: load_suite(path))
        timed("save one field", partial(one_field, path), runs=5)
        timed("save one field, JSON", partial(one_field, as_json))
        timed("remove one case", lambda n: edit_suite(path, lambda s: remove_cases(s, f"case-{n}")))
        timed("tag every case, dry run", partial(tag_all, dry_run=True), runs=1)
        timed("tag every case", tag_all, runs=1)
        try:
            from ruamel.yaml import YAML
        except ImportError:
            return print("ruamel.yaml is not installed, so it was skipped")
        timed("ruamel.yaml, load and dump", lambda _: YAML().dump(YAML().load(path), path), runs=1)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
