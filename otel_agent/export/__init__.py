"""The exporter, the journal and the sender."""
