"""Quality control, normalisation and gene selection."""
