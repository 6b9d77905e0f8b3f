"""Mininet networks around the gate: the lab, the demo and the live tests."""
