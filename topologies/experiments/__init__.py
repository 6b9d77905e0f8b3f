"""Experiments on the lab. Each fails if what it should show is not so."""
