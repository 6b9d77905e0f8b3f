"""The parts of a lab. Start reading at topology.py."""
