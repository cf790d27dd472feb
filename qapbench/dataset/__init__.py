"""The published dataset: labels, folds, tables and card. Nothing here needs JAX or an instance file."""
