"""What is particular to linear models: exact interval arithmetic."""
