"""Benchmarks. `python -m benchmarks` measures fleet beside a peer or a floor, in one run."""
