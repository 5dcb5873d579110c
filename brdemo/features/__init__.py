"""Video to frame embeddings: adaptive sampling, the feature cache, and the local, Ray and ZeroGPU backends."""
