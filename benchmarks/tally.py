"""Runs a benchmark on many cohorts, and prints how often each claim was made."""

import argparse
import json
import sys
from collections import defaultdict
from pathlib import Path

from scipy.stats import binomtest


def arguments(description, cases, cohorts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", default=list(cases), help=", ".join(cases))
    parser.add_argument("--cohorts", type=int, default=cohorts, help="for each case")
    parser.add_argument("--record", type=Path, help="keeps each outcome, so that a run can go on")
    return parser


def tally(cases, options):
    """`cases` maps a name to a function of the cohort's number that returns {claim: was made}."""
    done = {}
    if options.record and options.record.exists():
        rows = map(json.loads, options.record.read_text(encoding="utf-8").splitlines())
        done = {(name, number): claims for name, number, claims in rows}
    try:
        for number in range(options.cohorts):
            for name in (name for name in options.cases if (name, number) not in done):
                claims = {claim: bool(made) for claim, made in cases[name](number).items()}
                done[name, number] = claims
                if options.record:
                    with options.record.open("a", encoding="utf-8") as file:
                        print(json.dumps([name, number, claims]), file=file)
    except KeyboardInterrupt:
        print("Stopped early.", file=sys.stderr)
    outcomes = defaultdict(list)
    for (name, _), claims in sorted(done.items(), key=lambda item: list(cases).index(item[0][0])):
        for claim, made in claims.items():
            outcomes[name, claim].append(made)
    print(f"{'':64}{'cohorts':>8}{'share':>8}  95% interval")
    for (name, claim), made in outcomes.items():
        low, high = binomtest(sum(made), len(made)).proportion_ci(method="wilson")
        share = sum(made) / len(made)
        print(f"{name:18}{claim:46}{len(made):8}{share:8.1%}  {low:.1%} to {high:.1%}")
