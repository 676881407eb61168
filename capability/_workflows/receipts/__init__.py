"""Receipts as evidence: selecting, exporting, verifying and replaying them."""
