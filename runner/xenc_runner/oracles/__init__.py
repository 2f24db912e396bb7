"""The external solvers: their table, their drivers, and the processes that they run in."""
