"""Policies in other people's forms: guideline tables, TLSRef's JSON and the paper's binary."""
