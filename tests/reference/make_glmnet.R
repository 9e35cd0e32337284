# Writes glmnet's tightly converged paths: `Rscript tests/reference/make_glmnet.R`.
library(survival)
library(glmnet)

path <- function(data, names, y, alpha, ties, free = NULL, ...) {
  fit <- glmnet(
    data.matrix(data[names]), y,
    family = "cox", alpha = alpha, cox.ties = ties, nlambda = 12, lambda.min.ratio = 0.01,
    penalty.factor = 1 * !(names %in% free), control = list(thresh = 1e-16, maxit = 1e7, fdev = 0), ...
  )
  list(lambdas = fit$lambda, coef = unname(t(as.matrix(fit$beta))))
}
names <- c("age", "meno", "size", "grade", "nodes", "pgr", "er", "hormon")
y <- with(gbsg, Surv(rfstime, status))
row <- seq_len(nrow(gbsg))
answers <- list(
  lasso = path(gbsg, names, y, 1, "efron"),
  breslow = path(gbsg, names, y, 0.5, "breslow"),
  ridge = path(gbsg, names, y, 0, "efron"),
  unpenalized = path(gbsg, names, y, 1, "efron", free = c("age", "hormon")),
  weights = path(gbsg, names, y, 0.8, "efron", weights = 0.5 + (row %% 7) / 4, offset = gbsg$size / 100),
  strata = path(gbsg, names[-2], stratifySurv(y, gbsg$meno), 1, "breslow"),
  start = path(heart, c("age", "year", "surgery"), with(heart, Surv(start, stop, event)), 1, "efron")
)
jsonlite::write_json(answers, "tests/reference/glmnet.json", digits = I(10))
