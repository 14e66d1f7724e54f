"""What every layer needs: compilation, BLAS, progress and the memory limit."""
