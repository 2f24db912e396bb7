"""From a trained model to cells, encodings and bundles. Loads no solver and no numba."""
