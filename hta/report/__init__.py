"""Plots, tables and documents."""
