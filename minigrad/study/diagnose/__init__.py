"""`diagnose` and `GradientLog`: what went wrong with the gradients."""
