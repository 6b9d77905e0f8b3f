"""Audit and enforce outbound TLS policy in the network."""

__version__ = "0.1.0"
