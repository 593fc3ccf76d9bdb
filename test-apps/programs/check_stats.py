"""check_stats.py SOURCE ALL_REDUCES GPUS: checks `hsaprof stats --json --by line` on stdin."""

import json
import re
import sys
from pathlib import Path


def expect(what, found, expected):
    if found != expected:
        sys.exit(f"{what}: {found}, and not {expected}")


stats = json.load(sys.stdin)
source, all_reduces, gpus = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
expect("the capture is complete", stats["complete"], True)
expect("recorded dispatches", stats["dispatches"], stats["seen"])

if source:
    launches = {}
    for number, line in enumerate(Path(source).read_text().splitlines(), 1):
        if comment := re.search(r"# launches (\d+)$", line):
            launches[f"{source}:{number}"] = int(comment[1])
    expect("lines", {line["name"]: line["calls"] for line in stats["groups"]}, launches)

if all_reduces:
    keys = ["operation", "ranks", "bytes", "calls", "matched", "untimed"]
    found = [[row[key] for key in keys] for row in stats["collectives"]]
    expect(
        "collectives", found, [["AllReduce", gpus, 4096, all_reduces, all_reduces, 0]]
    )
