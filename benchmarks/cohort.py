"""A simulated cell-table cohort of the paper's size, run with every default: its CPU time by rule, and peak memory.

    python benchmarks/cohort.py FOLDER [--patients 432] [--cores 2]

Patients have a core each, of about 3,000 cells with 55 markers, and 15% have an event. Linux only.
"""

import argparse
import re
import resource
import subprocess
from collections import Counter
from pathlib import Path

from spanflow.simulate.studies import write_cells_study

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--patients", type=int, default=432)
    parser.add_argument("--cores", default="2")
    options = parser.parse_args()
    write_cells_study(options.folder, patients=options.patients, markers=55, cells=3000, event_share=0.15)
    subprocess.run(["spanflow", "run", options.folder, "--cores", options.cores], check=True)
    seconds = Counter()
    for log in (options.folder / "results" / "logs").rglob("*.log"):
        for rule, took in re.findall(r"(\S+) took ([\d.]+) CPU seconds", log.read_text()):
            seconds[rule] += float(took)
    print(*(f"{rule}: {took:.0f} s" for rule, took in seconds.most_common()), sep="\n")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    disk = sum(file.stat().st_size for file in (options.folder / "results").rglob("*"))
    print(f"In all: {(used.ru_utime + used.ru_stime) / 60:.1f} CPU minutes; {disk / 1e9:.2f} GB of results")
    print(f"Largest process: {used.ru_maxrss / 1e6:.2f} GB")
