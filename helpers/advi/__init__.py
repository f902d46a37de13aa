"""The ADVI module: targets, figures and checks."""
