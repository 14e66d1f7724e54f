# Writes cross_validation.json: what cv.glmnet and cv.lars give on one small data set.
# Run from this folder: Rscript cross_validation.R
suppressMessages({library(glmnet); library(lars); library(jsonlite)})

set.seed(11)
n <- 43; p <- 6
X <- matrix(rnorm(n * p), n) %*% chol(0.6^abs(outer(1:p, 1:p, "-")))
X <- round(sweep(X, 2, c(1, 5, 0.2, 2, 1, 3), "*") + rep(1:p, each = n), 3)
y <- round(drop(X %*% c(2, 0, 5, 0, -1, 0)) + 2 * rnorm(n), 3)
w <- round(runif(n, 0.2, 3), 2)
uneven <- sample(rep(1:5, c(4, 6, 9, 11, 13)))
pairs <- sample(rep(1:20, length.out = n))  # Under three rows a fold, which changes the error bars.
lambdas <- signif(exp(seq(log(6), log(0.01), length.out = 14)), 4)

cases <- list(
  lasso = list(foldid = uneven),
  weighted = list(foldid = uneven, weights = w),
  unstandardised = list(foldid = uneven, weights = w, standardize = FALSE),
  no_intercept = list(foldid = uneven, intercept = FALSE),
  pairs = list(foldid = pairs, weights = w),
  leave_one_out = list(foldid = 1:n, weights = w),
  ridge = list(foldid = uneven, weights = w, alpha = 0),
  elastic_net = list(foldid = uneven, weights = w, alpha = 0.4)
)
net <- lapply(cases, function(case) {
  common <- list(x = X, y = y, lambda = lambdas, control = list(thresh = 1e-26, maxit = 1e7))
  fit <- suppressWarnings(do.call(cv.glmnet, c(common, case)))
  list(options = case, mean = fit$cvm, se = fit$cvsd, min = fit$lambda.min, one_se = fit$lambda.1se)
})

# cv.lars draws its own folds, so draw the same ones from the same seed.
set.seed(3)
members <- cv.folds(n, 5)
lars_folds <- rep(seq_along(members), lengths(members))[order(unlist(members))]
least_angle <- function(type, mode) {
  set.seed(3)
  fit <- cv.lars(X, y, K = 5, plot.it = FALSE, type = type, mode = mode)
  list(method = type, mode = mode, index = fit$index, mean = fit$cv, se = fit$cv.error)
}
lars_cases <- list(
  least_angle("lasso", "fraction"), least_angle("lar", "step"), least_angle("stepwise", "step")
)

out <- list(X = X, y = y, lambdas = lambdas, glmnet = net, lars_folds = lars_folds, lars = lars_cases)
writeLines(toJSON(out, digits = 13, auto_unbox = TRUE), "cross_validation.json")
