"""Compiled building blocks that features, solvers and models share."""
