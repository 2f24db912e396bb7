"""Benchmark suites with known answers, and running solvers on them."""
