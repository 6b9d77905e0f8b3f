"""Bindings to the C library in ebpf-fallback/."""
