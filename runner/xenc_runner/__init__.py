"""Oracles, explanation algorithms, batches, certificates and solver benchmarks."""
