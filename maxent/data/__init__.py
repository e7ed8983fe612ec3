"""Labelled documents before any feature reads them, and their division into training and held-out rows."""
