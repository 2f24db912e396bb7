"""The encodings. Each is defined once: the live back ends load what these modules emit."""
