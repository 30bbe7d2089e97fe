"""The classes of results, a module for each family.

The extension builds them with positional arguments, so the order of their fields matters.
"""
