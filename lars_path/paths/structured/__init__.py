"""The paths whose penalty is ``lambda * norm1(D b)``: of a signal, or with predictors."""
