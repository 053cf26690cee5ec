"""Comparisons, tables and pages."""
