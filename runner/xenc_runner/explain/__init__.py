"""The explanation algorithms. Each sees a case, and never asks which solver is behind it."""
