# R survival's concordance on seeded data. Run from this folder: Rscript make_concordance.R
library(survival)
set.seed(1)
n <- 90
d <- data.frame(risk = round(rnorm(n), 1), weight = round(runif(n, 0.3, 3), 2),
                stratum = sample(0:2, n, TRUE), cluster = sample(0:29, n, TRUE))
d$time <- ceiling(8 * rexp(n, exp(d$risk))) + 1
d$start <- floor(runif(n) * d$time)
d$event <- rbinom(n, 1, 0.65)

cases <- expand.grid(weights = c(FALSE, TRUE), strata = c(FALSE, TRUE), cluster = c(FALSE, TRUE),
                     kind = c("harrell", "start", "uno", "uno_until"), stringsAsFactors = FALSE)
for (i in seq_len(nrow(cases))) {
  case <- cases[i, ]
  formula <- paste(if (case$kind == "start") "Surv(start, time, event)" else "Surv(time, event)",
                   "~ risk", if (case$strata) "+ strata(stratum)")
  arguments <- list(as.formula(formula), data = d, reverse = TRUE)
  if (case$weights) arguments$weights <- d$weight
  if (case$cluster) arguments$cluster <- d$cluster
  if (startsWith(case$kind, "uno")) arguments$timewt <- "n/G2"
  if (case$kind == "uno_until") arguments$ymax <- 12
  fit <- do.call(concordance, arguments)
  cases$estimate[i] <- fit$concordance
  cases$se[i] <- sqrt(fit$var)
}
jsonlite::write_json(list(data = as.list(d), cases = cases), "concordance.json", digits = 14)
