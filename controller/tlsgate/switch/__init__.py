"""The P4 switch, as seen over P4Runtime."""
