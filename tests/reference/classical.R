# Writes classical.json: ridge, least squares, components and subsets as R computes them.
# Run from this folder: Rscript classical.R
suppressMessages({library(MASS); library(glmnet); library(leaps); library(pls); library(jsonlite)})

set.seed(4)
n <- 40; p <- 8
X <- matrix(rnorm(n * p), n) %*% chol(0.8^abs(outer(1:p, 1:p, "-")))
X[, 8] <- X[, 1] + X[, 4] + 0.6 * rnorm(n)  # A proxy that enters first and is not needed later.
X <- round(sweep(X, 2, c(1, 10, 0.1, 2, 1, 5, 1, 3), "*") + rep(1:p, each = n), 3)
y <- round(drop(X %*% c(2, 0, 6, 1, 0, -0.1, 0, 0)) + rnorm(n), 3)
w <- round(runif(n, 0.2, 3), 2)
colnames(X) <- paste0("x", 1:p - 1)
data <- data.frame(X, y)
out <- list(X = X, y = y, w = w)

lambdas <- c(0, 0.5, 10, 300)
fine <- seq(0, 5, by = 0.001)
out$mass <- list(
  lambdas = lambdas,
  coef = coef(lm.ridge(y ~ ., data, lambda = lambdas)),
  no_intercept = coef(lm.ridge(y ~ . - 1, data, lambda = lambdas)),
  gcv = unname(lm.ridge(y ~ ., data, lambda = lambdas)$GCV),
  gcv_lambda = fine[which.min(lm.ridge(y ~ ., data, lambda = fine)$GCV)]
)

lambdas <- c(20, 1, 0.05)
factors <- c(0, 1, 2, 0.5, Inf, 1, 1, 3)
net <- function(...) {
  fit <- glmnet(X, y, alpha = 0, lambda = lambdas, control = list(thresh = 1e-26, maxit = 1e7), ...)
  t(as.matrix(coef(fit)))
}
out$glmnet <- list(
  lambdas = lambdas, plain = net(), weights = net(weights = w),
  penalty_factor = net(penalty.factor = factors), raw = net(standardize = FALSE),
  no_intercept = net(intercept = FALSE)
)

table_of <- function(fit) {
  s <- summary(fit)
  list(
    table = s$coefficients, sigma = s$sigma, r2 = s$r.squared, adj_r2 = s$adj.r.squared,
    f = unname(s$fstatistic), aliased = I(names(which(s$aliased))),
    f_p = pf(s$fstatistic[[1]], s$fstatistic[[2]], s$fstatistic[[3]], lower.tail = FALSE),
    interval = na.omit(confint(fit, level = 0.9))
  )
}
out$lm <- list(
  plain = table_of(lm(y ~ ., data)),
  weights = table_of(lm(y ~ ., data, weights = w)),
  zero_weights = table_of(lm(y ~ ., data, weights = w * (1:n > 5))),
  no_intercept = table_of(lm(y ~ . - 1, data)),
  aliased = table_of(lm(y ~ x0 + x1 + I(x0 - x1) + x2, data)),
  factor = table_of(lm(y ~ x0 + factor((1:n - 1) %% 3), data)),
  cells = table_of(lm(y ~ x0 + factor((1:n - 1) %% 3) - 1, data))
)

components <- function(...) t(drop(coef(pcr(y ~ ., data = data, ...), ncomp = 1:p, intercept = TRUE)))
scaled <- components(scale = TRUE)
scaled[, -1] <- sweep(scaled[, -1], 2, apply(X, 2, sd), "/")  # pls reports them per deviation.
out$pls <- list(scaled = scaled, raw = components(), shares = unname(explvar(pcr(y ~ ., data = data, scale = TRUE))))

subsets <- function(...) {
  s <- summary(regsubsets(X, y, nvmax = p, ...))
  list(which = s$which[, colnames(X)], rss = s$rss, cp = s$cp, bic = s$bic, adj_r2 = s$adjr2)
}
out$leaps <- list(
  exhaustive = subsets(), weights = subsets(weights = w), no_intercept = subsets(intercept = FALSE),
  forward = subsets(method = "forward"), backward = subsets(method = "backward")
)

moves <- function(start, direction, k) {
  fit <- step(lm(start, data), scope = formula(lm(y ~ ., data)), direction = direction, k = k, trace = 0)
  list(moves = I(as.character(fit$anova$Step[-1])), rss = I(fit$anova$`Resid. Dev`))
}
out$step <- lapply(list(aic = 2, bic = log(n)), function(k) list(
  forward = moves(y ~ 1, "forward", k), backward = moves(y ~ ., "backward", k),
  both = moves(y ~ 1, "both", k), both_from_full = moves(y ~ ., "both", k)
))

# Longley (1967), in the units of the paper.
out$longley <- round(sweep(as.matrix(longley), 2, c(1, 1000, 10, 10, 1000, 1, 1000), "*"), 1)

write_json(out, "classical.json", digits = I(15), auto_unbox = TRUE)
