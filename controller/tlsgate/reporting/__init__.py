"""From event logs to tables and pages."""
