# Writes curved.json: Rscript curved.R. Answers from elasticnet, glmnet and gglasso.
suppressMessages({library(elasticnet); library(glmnet); library(gglasso)})
set.seed(4)
simulate <- function(n, p) {
  X <- (matrix(rnorm(n * p), n) + rnorm(n) + 0.5) * rep(seq(0.5, 3, length = p), each = n)
  X <- round(X, 2)
  list(
    X = X, y = round(3 + drop(X[, 1:4] %*% c(2, -2, 1, 0.5)) + 2 * rnorm(n), 2),
    weights = round(runif(n, 0.2, 3), 1), factors = c(0, 2, 0.5, -1, rep(1, p - 4)) # -1 means Inf
  )
}
data <- list(tall = simulate(24, 6), wide = simulate(8, 12))
each_row <- function(grid, answer) {
  lapply(seq_len(nrow(grid)), function(i) c(as.list(grid[i, ]), do.call(answer, as.list(grid[i, ]))))
}
settings <- function(...) expand.grid(..., stringsAsFactors = FALSE)
both <- c(TRUE, FALSE)

from_elasticnet <- function(shape, l2, rescale, standardize) {
  fit <- with(data[[shape]], enet(X, y, lambda = l2, normalize = standardize))
  at <- function(s, mode) {
    unname(predict(fit, s = s, type = "coefficients", mode = mode, naive = !rescale)$coefficients)
  }
  penalties <- fit$penalty[1] * c(0.5, 0.05)
  list(knots = fit$penalty, penalties = penalties, at_penalties = at(penalties, "penalty"),
       at_fractions = at(c(0.3, 0.8), "fraction"))
}

from_glmnet <- function(shape, alpha, weighted, factored, intercept, standardize, positive) {
  with(data[[shape]], {
    run <- function(...) glmnet(
      X, y, alpha = alpha, intercept = intercept, standardize = standardize,
      weights = if (weighted) weights, lower.limits = if (positive) 0 else -Inf,
      penalty.factor = if (factored) ifelse(factors < 0, Inf, factors) else rep(1, ncol(X)),
      control = list(thresh = 1e-26, maxit = 1e8), ...
    )
    list(second_lambda = run()$lambda[2], coefs = unname(t(as.matrix(coef(run(lambda = c(1.5, 0.2)))))))
  })
}

from_gglasso <- function(shape, intercept, reweighted) {
  with(data[[shape]], {
    groups <- if (shape == "tall") c(1, 1, 1, 2, 3, 3) else rep(1:4, c(2, 5, 1, 4))
    pf <- if (reweighted) seq(2, 0.5, length = max(groups)) else sqrt(as.vector(table(groups)))
    fit <- gglasso(X, y, groups, lambda = c(3, 1, 0.1), pf = pf, intercept = intercept, eps = 1e-24, maxit = 1e9)
    list(groups = groups, group_weights = pf, lambdas = fit$lambda, coefs = unname(t(coef(fit))))
  })
}

jsonlite::write_json(list(
  data = data,
  elasticnet = each_row(settings(shape = names(data), l2 = c(0.05, 2), rescale = both, standardize = both), from_elasticnet),
  glmnet = each_row(rbind(
    settings(shape = "tall", alpha = c(0, 0.4, 1), weighted = both, factored = both, intercept = both, standardize = both, positive = FALSE),
    settings(shape = "wide", alpha = 0.4, weighted = both, factored = both, intercept = both, standardize = both, positive = FALSE),
    settings(shape = names(data), alpha = 0.4, weighted = TRUE, factored = both, intercept = TRUE, standardize = TRUE, positive = TRUE)
  ), from_glmnet),
  gglasso = each_row(settings(shape = names(data), intercept = both, reweighted = both), from_gglasso)
), "curved.json", auto_unbox = TRUE, digits = I(12))
