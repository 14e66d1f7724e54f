# Replace a file of problems with R's lasso paths: Rscript correctness.R FILE EPS MAX_STEPS
arguments <- commandArgs(TRUE)
solve_one <- function(problem) {
  fit <- try(silent = TRUE, lars::lars(
    problem$Z, problem$y, normalize = FALSE, intercept = FALSE,
    eps = as.numeric(arguments[2]), max.steps = as.integer(arguments[3])
  ))
  # An error counts as a path that stopped at once.
  if (inherits(fit, "try-error")) matrix(0, 1, ncol(problem$Z)) else unname(fit$beta[, , drop = FALSE])
}
problems <- jsonlite::fromJSON(arguments[1], simplifyDataFrame = FALSE)
jsonlite::write_json(lapply(problems, solve_one), arguments[1], digits = I(17), na = "null")
