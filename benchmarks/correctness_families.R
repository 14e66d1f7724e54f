# Replace a file of problems with glmnet's paths: Rscript correctness_families.R FILE THRESH MAXIT
arguments <- commandArgs(TRUE)
control <- list(thresh = as.numeric(arguments[2]), maxit = as.numeric(arguments[3]))
solve_one <- function(problem) {
  y <- if (problem$family == "cox") survival::Surv(problem$y[, 1], problem$y[, 2]) else problem$y
  fit <- try(silent = TRUE, suppressWarnings(glmnet::glmnet(
    problem$Z, y, family = problem$family, lambda = problem$lambdas / nrow(problem$Z),
    standardize = FALSE, cox.ties = "efron", control = control
  )))
  # An error, or the empty model that stands for one, counts as a path that stopped at once.
  if (inherits(fit, "try-error") || !all(is.finite(fit$lambda))) return(list())
  lapply(seq_along(fit$lambda), function(k) {
    if (is.list(fit$beta)) {
      list(unname(fit$a0[, k]), unname(t(sapply(fit$beta, function(b) b[, k]))))
    } else {
      list(if (is.null(fit$a0)) 0 else unname(fit$a0[k]), unname(fit$beta[, k]))
    }
  })
}
problems <- jsonlite::fromJSON(arguments[1], simplifyDataFrame = FALSE)
jsonlite::write_json(lapply(problems, solve_one), arguments[1], digits = I(17), auto_unbox = TRUE)
