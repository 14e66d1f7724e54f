# Writes lars.json: Rscript lars.R. R's lars is wrong on ties, so the data is in general position.
library(lars)
set.seed(1)
simulate <- function(n, p) {
  X <- round(matrix(rnorm(n * p), n) + 1.5 * rnorm(n) + rep(1:p, each = n), 3)
  list(X = X, y = round(drop(X[, 1:3] %*% c(2, -2, 1)) + rnorm(n), 3))
}
data <- list(tall = simulate(24, 9), wide = simulate(8, 12))
answer <- function(shape, type, intercept = TRUE, normalize = TRUE) {
  fit <- with(data[[shape]], lars(X, y, type, intercept = intercept, normalize = normalize, max.steps = 500))
  fractions <- c(0.13, 0.5, 0.91)
  list(
    shape = shape, method = type, intercept = intercept, standardize = normalize,
    lambdas = fit$lambda, coefs = unname(unclass(coef(fit))), df = unname(fit$df),
    rss = unname(fit$RSS), cp = as.vector(fit$Cp), actions = lapply(fit$actions, function(a) I(unname(a))),
    fractions = fractions, at_fractions = unname(coef(fit, s = fractions, mode = "fraction"))
  )
}
cases <- list()
for (type in c("lasso", "lar", "forward.stagewise", "stepwise")) {
  cases <- c(cases, list(answer("tall", type), answer("wide", type), answer("tall", type, FALSE, FALSE)))
}
cases <- c(cases, list(answer("tall", "lasso", TRUE, FALSE), answer("tall", "lasso", FALSE, TRUE)))
jsonlite::write_json(list(data = data, cases = cases), "lars.json", auto_unbox = TRUE, digits = I(13), na = "null")
