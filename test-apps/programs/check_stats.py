"""check_stats.py HSAPROF CAPTURES SOURCE OWN_KERNELS USES_RCCL GPUS: checks `hsaprof stats`."""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

hsaprof, captures, source, own_kernels, uses_rccl, gpus = sys.argv[1:]


def expect(what, found, expected):
    if found != expected:
        sys.exit(f"{what}: {found}, and not {expected}")


def read_stats(*options):
    command = [hsaprof, "stats", "--json", *options, captures]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def calls_by(key):
    groups = read_stats("--by", key, "--kernel", own_kernels)["groups"]
    return {group["name"]: group["calls"] for group in groups}


stats = read_stats()
expect("the capture is complete", stats["complete"], True)
expect("recorded dispatches", stats["dispatches"], stats["seen"])

if source:
    lines, functions = {}, Counter()
    for number, line in enumerate(Path(source).read_text().splitlines(), 1):
        if comment := re.search(r"(?:#|!|//) launches (\d+)(?: in (.+))?$", line):
            lines[f"{source}:{number}"] = int(comment[1])
            if comment[2]:
                functions[comment[2]] += int(comment[1])
    expect("lines", calls_by("line"), lines)
    if functions:
        expect("functions", calls_by("function"), dict(functions))

if uses_rccl == "yes":
    ranks = int(gpus)
    keys = ["operation", "ranks", "bytes", "calls", "matched", "untimed"]
    found = sorted([row[key] for key in keys] for row in stats["collectives"])
    calls = {"AllReduce": 3 * ranks, "Recv": ranks, "Send": ranks}
    expected = [[name, ranks, 4096, count, count, 0] for name, count in calls.items()]
    expect("collectives", found, expected)
