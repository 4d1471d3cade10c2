"""Cross-validation, comparators, confounds and the figures drawn from them. It formats nothing but findings."""
