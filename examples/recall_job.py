"""Answers questions from a store that other jobs share.

ray job submit --working-dir examples -- python recall_job.py /mnt/longhold/notes "Where does Dana live?"
"""

import argparse

import longhold

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("store", help="an absolute path")
parser.add_argument("questions", nargs="+")
options = parser.parse_args()

with longhold.open(options.store) as store:
    for question, hits in zip(options.questions, store.recall_many(options.questions, k=3), strict=True):
        print(question)
        for hit in hits:
            print(f"  {hit.score:.2f} {hit.memory.text!r}")
