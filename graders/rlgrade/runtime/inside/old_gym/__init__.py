"""The retired `gym` package, made of Gymnasium's parts, for kernels that lack the real one."""
