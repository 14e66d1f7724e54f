# Writes reading.json: intervals, residuals and survival curves from R, on simulated data.
# Run from this folder: Rscript reading.R
library(survival)
set.seed(16)
n <- 36
d <- data.frame(
  a = round(rnorm(n, 50, 10), 1), b = round(rnorm(n), 2), g = rep(c("p", "q", "r"), 12),
  s = rep(c("f", "m"), each = 18), w = round(runif(n, 0.5, 3), 1), o = round(rnorm(n, 0, 0.3), 2)
)
eta <- (d$a - 50) / 15 - d$b / 2 + (d$g == "q") / 2
d$y <- round(eta + rnorm(n), 2)
d$count <- rpois(n, exp(eta / 2))
d$yes <- as.integer(eta + rlogis(n) > 0)
d$stop <- ceiling(rexp(n, exp(eta) / 8))
d$start <- floor(d$stop * runif(n, 0, 0.6))
d$event <- as.integer(runif(n) < 0.8)
new <- transform(d[c(1, 2, 36), ], a = a + 20)
times <- c(0.5, 1, 2.5, 6, 500)
out <- list()

fits <- list(plain = lm(y ~ a + b + g, d), weighted = lm(y ~ a + b + g, d, weights = w),
             origin = lm(y ~ 0 + a + b + g, d))
for (name in names(fits)) for (kind in c("prediction", "confidence")) {
  weights <- if (name == "weighted") new$w else 1
  ends <- predict(fits[[name]], new, interval = kind, level = 0.9, weights = weights)
  out[[paste(name, kind)]] <- c(ends[, c("lwr", "upr")])
}

tight <- glm.control(1e-14, 100)
fits <- list(poisson = glm(count ~ a + b + offset(o), poisson, d, control = tight),
             binomial = glm(yes ~ a + b + offset(o), binomial, d, control = tight))
for (name in names(fits)) {
  fit <- fits[[name]]
  for (kind in c("response", "deviance")) out[[paste(name, kind)]] <- residuals(fit, kind)
  out[[paste(name, "explained")]] <- 1 - fit$deviance / fit$null.deviance
  out[[paste(name, "ratios")]] <- exp(coef(fit)[-1])
  out[[paste(name, "per_sd")]] <- coef(fit)[-1] * c(sd(d$a), sd(d$b))
}

tight <- coxph.control(1e-11, iter.max = 100)
for (ties in c("efron", "breslow")) {
  fit <- coxph(Surv(start, stop, event) ~ a + b + strata(s) + offset(o), d, weights = w,
               ties = ties, control = tight)
  curve <- function(i) summary(survfit(fit, new[i, ]), times = times, extend = TRUE)$surv
  out[[paste(ties, "survival")]] <- c(sapply(1:3, curve))
  out[[paste(ties, "ratios")]] <- exp(coef(fit))
}
out[["breslow response"]] <- residuals(fit, "martingale", weighted = FALSE)
out[["breslow deviance"]] <- residuals(fit, "deviance", weighted = FALSE)

as_json <- function(columns) {
  items <- function(x) if (is.character(x)) sprintf('"%s"', x) else sprintf("%.15g", x)
  lists <- sapply(columns, function(x) paste(items(x), collapse = ", "))
  paste0("{\n", paste(sprintf('"%s": [%s]', names(columns), lists), collapse = ",\n"), "\n}")
}
cat('{"data": ', as_json(d), ',\n"answers": ', as_json(out), "}\n", sep = "", file = "reading.json")
