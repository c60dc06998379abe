"""Fuzz one of fleet's parsers with atheris: `python -m benchmarks.fuzz TARGET --seconds N`.

docs/internals/reliability.md has the method.
"""

from __future__ import annotations

import argparse
import hashlib
import logging
import random
import sys
from pathlib import Path

from benchmarks.fuzz.guard import Escaped, forbid_effects

_SECONDS_AN_INPUT = 10
_MOST_MEMORY_MB = 1024
_LONGEST_INPUT = 8192
# In place of 100,000, which takes seconds to load when every branch is counted.
_LONGEST_RANGE = 300


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fuzz", description=__doc__)
    parser.add_argument("target", help="a wrong name lists the right ones")
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--folder", type=Path, default=Path(".tools/fuzz"), help="for the corpus")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one saved input")
    given = parser.parse_args()
    if given.seconds < 1:
        parser.error("--seconds must be at least 1")
    try:
        import atheris
    except ImportError:
        parser.error("atheris is missing. Start this with: uv run --with atheris python -m ...")
    # atheris measures coverage only in the modules that are first imported here.
    with atheris.instrument_imports(include=["fleet"]):
        from benchmarks.fuzz.targets import TARGETS, try_input
        from benchmarks.fuzz.words import mutate_words
        from fleet.inventory import ranges
        from fleet.vision import tesseract
    if given.target not in TARGETS:
        parser.error(f"the targets are {', '.join(TARGETS)}")

    target, folder = TARGETS[given.target], given.folder.absolute() / given.target
    corpus, scratch = folder / "corpus", folder / "scratch"
    for each in (corpus, scratch):
        each.mkdir(parents=True, exist_ok=True)
    ranges.MAX_HOSTS = _LONGEST_RANGE
    logging.disable()
    # The first text in another script would start Tesseract to list its languages.
    tesseract.installed()
    forbid_effects()
    for seed in target.seeds():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    flags = [
        f"-max_total_time={given.seconds}",
        f"-timeout={_SECONDS_AN_INPUT}",
        f"-rss_limit_mb={_MOST_MEMORY_MB}",
        f"-max_len={_LONGEST_INPUT}",
        f"-artifact_prefix={folder}/",
        "-print_final_stats=1",
    ]

    def mutate(data: bytes, longest: int, seed: int) -> bytes:
        choose = random.Random(seed)
        if target.is_text and choose.random() < 0.7:
            return mutate_words(data, choose)[:longest]
        return bytes(atheris.Mutate(data, longest))

    def attempt(data: bytes) -> None:
        try:
            try_input(target, scratch, data)
        except (Exception, Escaped):
            # libFuzzer saves it only at exit, which its own alarm can cut short.
            (folder / f"crash-{hashlib.sha1(data).hexdigest()}").write_bytes(data)
            raise

    argv = [sys.argv[0], *flags, str(given.replay or corpus)]
    atheris.Setup(argv, attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
