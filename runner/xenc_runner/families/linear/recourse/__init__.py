"""The cheapest change to a linear model's decision, by branch and bound over linear programs."""
