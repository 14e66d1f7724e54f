# The R side of each benchmark: Rscript contestants.R NAME FOLDER SETTINGS BUDGET PATIENCE
# A contestant returns its variants, the likeliest to win first. contestants.py has the method.
arguments <- commandArgs(TRUE)
settings <- jsonlite::fromJSON(arguments[3])
budget <- as.numeric(arguments[4])
patience <- as.numeric(arguments[5])

in_folder <- function(name) file.path(arguments[2], name)
read_values <- function(name) {
  file <- in_folder(paste0(name, ".bin"))
  readBin(file, "double", file.size(file) / 8)
}
y <- read_values("y")
if (identical(settings$family, "cox")) {
  y <- matrix(y, ncol = 2, dimnames = list(NULL, c("time", "status")))
}
X <- if (file.exists(in_folder("X.bin"))) {
  matrix(read_values("X"), nrow = NROW(y))
} else {
  starts <- read_values("indptr")
  Matrix::sparseMatrix(read_values("indices") + 1,
    p = starts, x = read_values("data"), dims = c(NROW(y), length(starts) - 1)
  )
}

# By default glmnet may stop before the last lambda.
no_early_exit <- function() glmnet::glmnet.control(fdev = 0, devmax = 1)
folds <- (seq_len(NROW(y)) - 1) %% 10 + 1
describe <- function(result) ""

write_solution <- function(fit) {
  by_class <- if (is.list(fit$beta)) fit$beta else list(fit$beta)
  intercepts <- if (is.null(fit$a0)) 0 * fit$lambda else fit$a0
  writeBin(fit$lambda, in_folder("lambdas.out"))
  writeBin(as.vector(intercepts), in_folder("intercepts.out"))
  writeBin(as.vector(do.call(rbind, lapply(by_class, as.matrix))), in_folder("coefs.out"))
  ""
}
glmnet_family <- function(...) {
  no_early_exit()
  describe <<- write_solution
  list(function() {
    glmnet::glmnet(X, y, family = settings$family, lambda.min.ratio = settings$ratio, ...)
  })
}
gglasso <- function(...) {
  groups <- rep(seq_len(ncol(X) / 5), each = 5)
  list(function() gglasso::gglasso(scale(X), y, groups, lambda.factor = settings$ratio, ...))
}
each <- function(values, call) lapply(values, function(value) function() call(value))
# glmnet's default, and then the other. The covariance method needs p^2 memory.
gaussian_types <- c("covariance", "naive")
gaussian_types <- if (ncol(X) < 500) gaussian_types else rev(gaussian_types)
if (ncol(X) > 5000) gaussian_types <- "naive"

contestants <- list(
  r_lars = function() {
    # lars cannot stop at a lambda, so it is given the number of steps that reach it.
    describe <<- function(fit) sprintf("%d points", nrow(fit$beta))
    grams <- if (ncol(X) <= nrow(X)) c(TRUE, FALSE) else FALSE
    each(grams, function(gram) lars::lars(X, y, use.Gram = gram, max.steps = settings$knots - 1))
  },
  r_glmnet = function() {
    no_early_exit()
    ratio <- if (settings$ratio > 0) settings$ratio else 1e-4
    mix <- if (is.null(settings$mix)) 1 else settings$mix
    each(gaussian_types, function(type) {
      glmnet::glmnet(X, y, alpha = mix, lambda.min.ratio = ratio, type.gaussian = type)
    })
  },
  r_glmnet_family = function() glmnet_family(),
  r_glmnet_tight = function() glmnet_family(control = list(thresh = 1e-14, maxit = 1e7)),
  r_elasticnet = function() {
    list(function() elasticnet::enet(X, y, lambda = settings$l2, max.steps = settings$steps))
  },
  r_cv_glmnet = function() {
    each(gaussian_types, function(type) {
      glmnet::cv.glmnet(X, y, foldid = folds, type.gaussian = type)
    })
  },
  r_cv_glmnet_family = function() {
    list(function() {
      glmnet::cv.glmnet(X, y,
        foldid = folds, family = settings$family, lambda.min.ratio = settings$ratio
      )
    })
  },
  r_leaps = function() {
    list(function() leaps::regsubsets(X, y, nvmax = ncol(X), really.big = TRUE))
  },
  r_gglasso = function() gglasso(),
  r_tight_gglasso = function() gglasso(eps = 1e-20),
  r_queries = function() {
    fit <- lars::lars(X, y)
    list(function() lars::coef.lars(fit, s = seq(0, 1, length.out = 10000), mode = "fraction"))
  }
)

now <- function() as.numeric(Sys.time())
measure <- function(call, budget) {
  cat("5", file = "/proc/self/clear_refs")
  times <- c()
  repeat {
    start <- now()
    result <- call()
    times <- c(times, now() - start)
    if (times[1] > max(1, budget) || sum(times[-1]) >= budget) break
  }
  status <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
  list(
    seconds = if (length(times) > 1) median(times[-1]) else times,
    megabytes = as.numeric(gsub("\\D", "", status)) / 1024,
    note = describe(result)
  )
}

# A long first call may be the only one, so it loads nothing.
for (package in c("glmnet", "lars", "elasticnet", "leaps", "gglasso")) {
  if (grepl(package, arguments[1])) loadNamespace(package)
}
calls <- contestants[[arguments[1]]]()
start <- now()
winner <- calls[[1]]
best <- measure(winner, budget / 10)
for (call in calls[-1]) {
  if (now() - start + best$seconds > patience) break
  found <- measure(call, budget / 10)
  if (found$seconds < best$seconds) {
    best <- found
    winner <- call
  }
}
if (2 * best$seconds <= budget) best <- measure(winner, budget)
cat(jsonlite::toJSON(best, auto_unbox = TRUE, digits = NA), "\n")
