"""How well the inbox finds five faults that are planted in 2,000 conversations.

    python benchmarks/inbox_groups.py

The grouping was tuned on the first two plants, and not on the third. Traffic arrives in four parts.
"""

import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

import shop_traffic as shop

from casewright import Inbox

RUNS = [("first", shop.PLANT, 0), ("second", shop.SECOND_PLANT, 7)]
RUNS += [("third", shop.THIRD_PLANT, seed) for seed in (11, 12, 13)]

for title, plant, seed in RUNS:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("shop.yaml").write_text(shop.SUITE)
        visits = shop.planted(plant, seed=seed)
        for start in range(0, len(visits), 500):
            shop.store(visit for visit, _ in visits[start : start + 500])
            Inbox().update()
        print(f"The {title} plant's top groups:")
        for makers in shop.top_groups(Inbox(), visits).values():
            [(name, found)] = makers.most_common(1)
            total = sum(own == name for _, own in visits)
            print(f"  {name}: {found / makers.total():.1%} pure, with {found} of {total}")
