"""What every layer needs: compilation, BLAS, threads, progress and the memory limit."""
