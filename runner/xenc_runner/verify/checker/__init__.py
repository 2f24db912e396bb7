"""Checks a certified record in exact arithmetic, with the standard library and the records alone.

- `record` is the entry point. It picks one module of `families/` for the model, and one of
  `kinds/` for each record.
- `semantics` says what values, domains and classes mean for any model.
- `evidence` checks what every record states: its names, its row, its prediction and its claim.
- `figures` checks its numbers, `regions` its limits, and `changes` says what recourse may change.
- `audits/` does the same for the record of an audit.

docs/certificates.md gives the argument for soundness.
"""
