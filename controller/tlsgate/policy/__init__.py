"""Policy files, from YAML to the one form that every engine is filled from."""
