"""The least costly change that reaches another decision. docs/recourse.md describes it."""
