# The R side of tecator.py: Rscript tecator.R FOLDER REPEATS
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
meats <- as.data.frame(modeldata::meats)
X <- as.matrix(meats[, 1:100])
y <- meats$fat
set.seed(1)
folds <- replicate(as.integer(arguments[2]), sample(rep(1:10, length.out = nrow(X))))

least_error <- function(foldid, ...) {
  min(cv.glmnet(X, y, foldid = foldid, ...)$cvm)
}
errors <- cbind(
  apply(folds, 2, least_error),
  apply(folds, 2, least_error, lambda.min.ratio = 1e-6)
)

save_table <- function(table, name) {
  write.table(table, file.path(arguments[1], name), row.names = FALSE, col.names = FALSE)
}
save_table(cbind(X, y), "meats")
save_table(t(folds), "folds")
save_table(errors, "errors")
