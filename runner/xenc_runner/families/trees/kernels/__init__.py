"""The compiled kernels of the built-in search. docs/search.md explains the method.

A kernel allocates nothing, holds no global state and runs without the GIL. One that can take
long counts its work, and returns to Python when its share is spent.
"""
