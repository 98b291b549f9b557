"""Datasets as xarray objects."""
