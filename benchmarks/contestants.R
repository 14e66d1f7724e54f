# The R side of each benchmark: Rscript contestants.R NAME FOLDER SETTINGS
arguments <- commandArgs(TRUE)
settings <- jsonlite::fromJSON(arguments[3])
read_values <- function(name) {
  file <- file.path(arguments[2], paste0(name, ".bin"))
  readBin(file, "double", file.size(file) / 8)
}
y <- read_values("y")
X <- matrix(read_values("X"), nrow = length(y))
no_early_exit <- function() glmnet::glmnet.control(fdev = 0, devmax = 1)
note <- function(result) ""

contestants <- list(
  r_lars = function() {
    # lars cannot stop at a lambda, so it is given the number of steps that reach it.
    note <<- function(fit) sprintf("%d points", nrow(fit$beta))
    function() lars::lars(X, y, use.Gram = ncol(X) <= nrow(X), max.steps = settings$knots - 1)
  },
  r_glmnet = function() {
    no_early_exit()
    ratio <- if (settings$ratio > 0) settings$ratio else 1e-4
    mix <- if (is.null(settings$mix)) 1 else settings$mix
    function() glmnet::glmnet(X, y, alpha = mix, lambda.min.ratio = ratio)
  },
  r_elasticnet = function() {
    function() elasticnet::enet(X, y, lambda = settings$l2, max.steps = settings$steps)
  },
  r_cv_glmnet = function() {
    function() glmnet::cv.glmnet(X, y, foldid = (seq_along(y) - 1) %% 10 + 1)
  },
  r_leaps = function() {
    function() leaps::regsubsets(X, y, nvmax = ncol(X), really.big = TRUE)
  },
  r_gglasso = function() {
    function() {
      groups <- rep(seq_len(ncol(X) / 5), each = 5)
      gglasso::gglasso(scale(X), y, groups, lambda.factor = settings$ratio, eps = 1e-20)
    }
  },
  r_queries = function() {
    fit <- lars::lars(X, y)
    function() lars::coef.lars(fit, s = seq(0, 1, length.out = 10000), mode = "fraction")
  }
)

call <- contestants[[arguments[1]]]()
times <- c()
repeat {
  start <- Sys.time()
  result <- call()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (min(times) > 5 || (length(times) >= 4 && sum(times[-1]) >= 2)) break
}
seconds <- if (length(times) > 1) median(times[-1]) else times
status <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
megabytes <- as.numeric(gsub("\\D", "", status)) / 1024
answer <- list(seconds = seconds, megabytes = megabytes, note = note(result))
cat(jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA), "\n")
