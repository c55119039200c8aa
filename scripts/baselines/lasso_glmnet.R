# A lasso path by glmnet: FOLDER TOLERANCE. scripts/benchmark_lasso.py writes and reads the folder.
suppressMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
numbers <- function(name) readBin(name, "double", file.size(name) / 8)
integers <- function(name) readBin(name, "integer", file.size(name) / 4)
shape <- integers("shape")
X <- if (file.exists("starts")) {
  Matrix::sparseMatrix(
    i = integers("rows"), p = integers("starts"), x = numbers("values"), dims = shape, index1 = FALSE
  )
} else {
  matrix(numbers("values"), shape[1])
}
y <- numbers("y")
l1s <- numbers("l1s")

glmnet.control(fdev = 0, devmax = 1)
times <- c()
while (length(times) < 3 && sum(times) < 3) {
  times <- c(times, system.time(fit <- glmnet(
    X, y, "binomial", lambda = l1s, standardize = FALSE, thresh = as.numeric(arguments[2]), maxit = 1e7
  ))[["elapsed"]])
}
writeBin(as.vector(as.matrix(coef(fit))), "weights")
cat(min(times))
