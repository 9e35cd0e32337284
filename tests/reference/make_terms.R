# Writes R's design matrices for test_terms.py: `Rscript tests/reference/make_terms.R`.
library(survival)
library(splines)
icuSetCollate(locale = "en_US")

row <- 0:29
data <- data.frame(
  x = (row + 1) / 20, y = (row * 7) %% 9 + 1,
  dose = c(1e5, 2e5, 1200000)[row %% 3 + 1], count = c(100000L, 200000L)[row %% 2 + 1],
  word = c("X-linked", "autosomal", "\u00e9tude", "f", "Zoo")[row %% 5 + 1],
  size = c("20-50", "<=20", ">50")[row %/% 10 + 1], gaps = c("a", "b", "c", NA)[row %% 4 + 1],
  day = as.Date("2020-01-01") + row
)
matrices <- lapply(readLines("tests/reference/terms.txt"), function(right) {
  x <- model.matrix(as.formula(paste("~", right)), data)[, -1, drop = FALSE]
  list(right = right, names = I(colnames(x)), x = unname(x))
})
answers <- list(data = as.list(data), matrices = matrices)
jsonlite::write_json(answers, "tests/reference/terms.json", digits = I(12), auto_unbox = TRUE, na = "null")
