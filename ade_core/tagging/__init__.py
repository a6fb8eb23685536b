"""Marking drugs, diseases and effects."""
