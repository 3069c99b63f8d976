"""The output folder: records, the journal, metadata and identity."""
