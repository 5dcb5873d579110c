"""Device and precision selection, quantisation, threads, forks and the cache of loaded models."""
