"""From captures and interfaces to events and datasets, through ebpf-fallback/capture/."""
