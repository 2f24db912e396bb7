"""Checks a certified record in exact arithmetic, with the standard library and the records alone.

`semantics` says what a model means, `proof` checks one branch tree, and `record` checks that the
evidence covers every statement. docs/certificates.md gives the argument.
"""
