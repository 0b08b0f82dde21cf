"""The multi-set transformer of "Univariate Skeleton Prediction in Multivariate Systems Using Transformers"."""
