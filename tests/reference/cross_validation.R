# Writes cross_validation.json: what cv.glmnet and cv.lars give on one small data set.
# Run from this folder: Rscript cross_validation.R
suppressMessages({library(glmnet); library(lars); library(jsonlite); library(survival)})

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

# The other families, on more rows: cv.glmnet wants ten in each fold for the AUC.
set.seed(5)
m <- 90
Z <- round(matrix(rnorm(m * 4), m) * rep(c(1, 3, 0.5, 1), each = m), 2)
eta <- drop(Z %*% c(0.9, -0.2, 0, 0.4))
rows <- list(
  foldid = sample(rep(1:4, c(18, 20, 25, 27))), weights = round(runif(m, 0.3, 2), 1),
  offset = round(rnorm(m, sd = 0.3), 2), strata = rep(1:2, length.out = m)
)
time <- ceiling(20 * rexp(m, exp(eta)))  # With ties.
event <- rbinom(m, 1, 0.75)
responses <- list(
  gaussian = round(eta + rnorm(m), 2), binomial = rbinom(m, 1, plogis(eta)),
  poisson = rpois(m, exp(eta / 2)), multinomial = max.col(cbind(eta, 0, -eta) + rlogis(3 * m)),
  cox = cbind(time, event), intervals = cbind(floor(time * runif(m, 0, 0.5)), time, event)
)
small <- c(0.15, 0.08, 0.04, 0.02, 0.01, 0.003)
by_family <- function(response, score, uses = c(), alpha = 1, ties = "efron") {
  family <- if (response == "intervals") "cox" else response
  y <- responses[[response]]
  if (family == "cox") y <- do.call(Surv, unname(as.list(as.data.frame(y))))
  if ("strata" %in% uses) y <- stratifySurv(y, rows$strata)
  measure <- c(deviance = "deviance", mae = "mae", error = "class", auc = "auc", concordance = "C")
  common <- list(
    x = Z, y = y, family = family, lambda = small, alpha = alpha, type.measure = measure[[score]],
    keep = TRUE, control = list(thresh = 1e-22, maxit = 1e7)
  )
  if (family == "cox") common$cox.ties <- ties
  fit <- do.call(cv.glmnet, c(common, rows[setdiff(c("foldid", uses), "strata")]))
  best <- fit$index[1]
  list(
    response = response, score = score, uses = I(as.character(uses)), alpha = alpha, ties = ties,
    mean = unname(fit$cvm), se = unname(fit$cvsd), min = fit$lambda.min, one_se = fit$lambda.1se,
    links = if (score == "deviance" && family != "multinomial") round(fit$fit.preval[1:8, best], 8)
  )
}
both <- c("weights", "offset")
families <- list(
  by_family("gaussian", "mae", both), by_family("binomial", "deviance"),
  by_family("binomial", "deviance", both, alpha = 0.5), by_family("binomial", "deviance", alpha = 0),
  by_family("binomial", "mae", "weights"), by_family("binomial", "error", both),
  by_family("binomial", "auc"), by_family("binomial", "auc", both),
  by_family("poisson", "deviance", both), by_family("poisson", "mae", "offset"),
  by_family("multinomial", "deviance", "weights"), by_family("multinomial", "error"),
  by_family("multinomial", "mae"), by_family("cox", "deviance"),
  by_family("cox", "deviance", both, ties = "breslow"), by_family("cox", "concordance"),
  by_family("cox", "deviance", "strata"), by_family("intervals", "deviance")
)

out <- list(
  X = X, y = y, lambdas = lambdas, glmnet = net, lars_folds = lars_folds, lars = lars_cases,
  families = list(X = Z, rows = rows, responses = responses, lambdas = small, cases = families)
)
writeLines(toJSON(out, digits = 13, auto_unbox = TRUE), "cross_validation.json")
