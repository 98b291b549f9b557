"""Reductions: `api` in terms of xarray, `job` in those of axes."""
