"""Verdicts on stored records: by the independent checker, or by solving again."""
