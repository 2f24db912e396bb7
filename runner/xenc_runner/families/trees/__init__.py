"""What is particular to tree models: scoring, the built-in search and its guesses."""
