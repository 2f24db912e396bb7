"""Checks a certified record in exact arithmetic, with the standard library and the records alone.

`semantics` says what a model means, and `proof` checks one branch tree. `record` checks that the
evidence covers every statement, with `figures` for its numbers and `ranges` for a rule's.
docs/certificates.md gives the argument.
"""
