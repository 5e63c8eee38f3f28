"""Loads files into a store, embedding on every node. After a crash, run it again.

ray job submit --working-dir examples -- python load_job.py /mnt/longhold/notes /mnt/longhold/notes.jsonl
"""

import argparse

import longhold

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("store", help="an absolute path")
parser.add_argument("files", nargs="+", help="JSON Lines, JSON, CSV or Parquet, with a text column")
options = parser.parse_args()

with longhold.open(options.store, progress=lambda progress: print(progress.task, flush=True)) as store:
    loaded = store.load(options.files)
    print(f"stored {loaded.stored}, skipped {loaded.skipped}")
