"""What every family, back end and algorithm shares: points, questions, oracles, the referee."""
