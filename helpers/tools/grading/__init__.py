"""`course grade`. docs/grading.md says which file does what."""
