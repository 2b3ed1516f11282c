"""The benchmark: `make bench`. docs/benchmarks.md has its method and figures."""
