"""Delimited text and spreadsheets: their layout, their cells and what their columns mean."""
