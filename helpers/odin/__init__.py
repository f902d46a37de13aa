"""The ODIN module: classifiers, outliers, figures and checks."""
