# Writes families.json: Rscript families.R. Answers from glmnet, glm and survival.
#
# "data" has X, weights, offsets, penalty factors, strata and a response for each family. A case's
# "response" names its y: "cox" is (stop, event), "cox_start" is (start, stop, event), and
# "cox_strata" is the latter with strata. A multinomial's coef is (lambdas, classes, p).
suppressMessages({library(glmnet); library(survival)})
set.seed(15)
n <- 60
p <- 5
X <- round((matrix(rnorm(n * p), n) + 0.5 * rnorm(n) + 0.5) * rep(c(1, 2, 0.5, 1, 3), each = n), 2)
eta <- drop(X %*% c(0.8, -0.4, 0.6, 0, 0))
stop <- ceiling(8 * rexp(n, exp(eta)))
trials <- sample(2:6, n, TRUE)
data <- list(
  X = X, weights = sample(1:3, n, TRUE), fractional_weights = round(runif(n, 0.3, 2.5), 1),
  offset = round(rnorm(n, 0, 0.4), 2), offsets = matrix(round(rnorm(3 * n, 0, 0.4), 2), n),
  factors = c(0, 2, 0.5, 1, 1), strata = sample(c("a", "b"), n, TRUE),
  binomial = rbinom(n, 1, plogis(eta)), poisson = rpois(n, exp(0.5 + 0.6 * eta)),
  gamma = round(rgamma(n, 3, 3 / exp(0.5 * eta)), 3) + 0.001,
  multinomial = max.col(cbind(eta, -eta, X[, 4]) - log(matrix(rexp(3 * n), n))) - 1,
  trials = trials, successes = rbinom(n, trials, plogis(eta)),
  start = floor(stop * runif(n) * rbinom(n, 1, 0.6)), stop = stop, event = rbinom(n, 1, 0.75)
)
each_row <- function(grid, answer) {
  lapply(seq_len(nrow(grid)), function(i) c(as.list(grid[i, ]), do.call(answer, as.list(grid[i, ]))))
}
settings <- function(...) expand.grid(..., stringsAsFactors = FALSE)
tight <- list(thresh = 1e-22, maxit = 1e7, epsnr = 1e-15, mxitnr = 1000, fdev = 0)
both <- c(FALSE, TRUE)
survival_times <- function(response) {
  with(data, if (response == "cox") Surv(stop, event) else Surv(start, stop, event))
}

# With "options", the fit has the fractional weights, the offset and the penalty factors.
from_glmnet <- function(response, alpha, options, variant) {
  is_cox <- startsWith(response, "cox")
  y <- if (is_cox) survival_times(response) else data[[response]]
  if (response == "cox_strata") y <- stratifySurv(y, data$strata)
  lambdas <- c(0.15, 0.04, 0.005)
  fit <- glmnet(
    X, y, family = if (is_cox) "cox" else if (response == "gamma") Gamma("log") else response,
    alpha = alpha, lambda = lambdas, weights = if (options) data$fractional_weights,
    offset = if (options) (if (response == "multinomial") data$offsets else data$offset),
    penalty.factor = if (options) data$factors else rep(1, p),
    type.multinomial = if (variant == "grouped") "grouped" else "ungrouped",
    cox.ties = if (variant == "efron") "efron" else "breslow",
    control = tight
  )
  stopifnot(length(fit$lambda) == 3)
  coef <- if (response == "multinomial") {
    lapply(1:3, function(l) unname(t(sapply(fit$beta, function(b) b[, l]))))
  } else unname(t(as.matrix(fit$beta)))
  intercept <- if (is_cox) rep(0, 3) else unname(if (is.matrix(fit$a0)) t(fit$a0) else fit$a0)
  list(lambdas = lambdas, coef = coef, intercept = intercept,
       deviance_explained = unname(fit$dev.ratio), null_deviance = fit$nulldev)
}

# The elastic net with the fractional weights, and a column excluded.
from_glmnet_options <- function(response, intercept, standardize, positive) {
  lambdas <- c(0.15, 0.04, 0.005)
  fit <- glmnet(
    X, data[[response]], family = response, alpha = 0.5, lambda = lambdas, control = tight,
    weights = data$fractional_weights, penalty.factor = c(1, 2, 0.5, Inf, 1),
    intercept = intercept, standardize = standardize, lower.limits = if (positive) 0 else -Inf
  )
  list(lambdas = lambdas, coef = unname(t(as.matrix(fit$beta))), levels = unname(fit$a0))
}

from_gaussian_object <- function(intercept, factored) {
  fit <- glmnet(
    X, data$gamma, family = gaussian(), alpha = 0.4, lambda = 0.1, control = tight,
    weights = data$fractional_weights, intercept = intercept,
    penalty.factor = if (factored) data$factors else rep(1, p)
  )
  list(coef = as.vector(fit$beta))
}

# With "options", the fit has the whole-number weights and the offset. Proportions have trials.
from_glm <- function(response, options) {
  y <- if (response == "proportions") data$successes / trials else data[[response]]
  w <- if (response == "proportions") trials else if (options) data$weights else rep(1, n)
  family <- switch(response, poisson = poisson(), gamma = Gamma("log"), binomial())
  fit <- glm(y ~ X, family, weights = w, offset = data$offset * options,
             control = list(epsilon = 1e-16, maxit = 200))
  list(intercept = unname(coef(fit)[1]), coef = unname(coef(fit)[-1]), deviance = deviance(fit),
       null_deviance = fit$null.deviance, aic = AIC(fit), bic = BIC(fit),
       row_deviances = unname(residuals(fit, "deviance")^2 / w))
}

# With "options", the fit has the fractional weights and the offset. The curves are those of the
# first three rows, each with its own offset and stratum.
from_coxph <- function(response, ties, options) {
  frame <- data.frame(X, o = data$offset * options, s = if (response == "cox_strata") data$strata else "a")
  frame$y <- survival_times(response)
  frame$w <- if (options) data$fractional_weights else 1
  formula <- y ~ X1 + X2 + X3 + X4 + X5 + offset(o)
  if (response == "cox_strata") formula <- update(formula, ~ . + strata(s))
  fit <- coxph(formula, frame, weights = w, ties = ties, robust = FALSE, model = TRUE,
               control = coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 100))
  times <- c(0.5, 1, 2.5, 4, 9, 20)
  curve <- function(i) summary(survfit(fit, frame[i, 1:7], se.fit = FALSE), times, extend = TRUE)$surv
  list(coef = unname(coef(fit)), log_likelihood = fit$loglik[2], aic = AIC(fit), bic = BIC(fit),
       information = solve(fit$var), times = times, survival = t(sapply(1:3, curve)),
       row_deviances = unname(residuals(fit, "deviance", weighted = FALSE)^2))
}

coxes <- c("cox", "cox_start", "cox_strata")
penalised <- function(response, variant) {
  settings(response = response, alpha = c(1, 0.5, 0), options = both, variant = variant)
}
answers <- list(
  data = data,
  glmnet = each_row(rbind(
    penalised(c("binomial", "poisson", "gamma"), ""),
    penalised("multinomial", c("ungrouped", "grouped")), penalised(coxes, c("efron", "breslow"))
  ), from_glmnet),
  glmnet_options = each_row(settings(
    response = c("binomial", "poisson"), intercept = both, standardize = both, positive = both
  ), from_glmnet_options),
  gaussian_object = each_row(settings(intercept = both, factored = both), from_gaussian_object),
  glm = each_row(settings(response = c("binomial", "proportions", "poisson", "gamma"), options = both), from_glm),
  coxph = each_row(settings(response = coxes, ties = c("efron", "breslow"), options = both), from_coxph)
)
writeLines(jsonlite::toJSON(answers, digits = I(12), auto_unbox = TRUE), "families.json")
