# Writes the bundled data sets from R survival. From the project root: Rscript tests/datasets/export.R
library(survival)

shortest_exact <- function(x) {
  text <- sprintf("%.15g", x)
  inexact <- !is.na(x) & suppressWarnings(as.numeric(text)) != x
  text[inexact] <- sprintf("%.17g", x[inexact])
  ifelse(is.na(x), NA, text)
}

for (name in c("lung", "veteran", "colon", "pbc", "gbsg", "rotterdam", "heart")) {
  data <- get(name)
  data[] <- lapply(data, function(x) if (is.double(x)) shortest_exact(x) else x)
  path <- file.path("python/riskset/datasets", paste0(name, ".csv"))
  write.csv(data, path, row.names = FALSE, quote = FALSE, na = "")
}
