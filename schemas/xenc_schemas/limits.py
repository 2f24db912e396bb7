"""Sizes past which input is refused. Each is far above real use."""

FILE_BYTES = 2**31
NODES = 20_000_000
DEPTH = 10_000
USUAL_DEPTH = 64
DEEP_PATH_SPLITS = 8_000_000  # in a solver file, on all leaves' paths beyond the usual depth
FEATURES = 100_000
OUTPUTS = 10_000
CATEGORY_CODE = 2**24  # beyond it, float32 cannot tell neighbouring codes apart
NESTING = 64
MAGNITUDE = 1e150  # of a leaf, weight or linear input, so that no product or sum overflows
RECORD_BYTES = 2**28
