"""The running gate: its configuration, devices, log and control socket."""
