"""Cross-validation, comparators, confounds and the results drawn from them. It formats nothing but findings."""
