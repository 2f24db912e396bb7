"""Issuing certificates, and the independent checker."""
