"""Typed records for everything that xenc reads, writes or passes between its layers."""
