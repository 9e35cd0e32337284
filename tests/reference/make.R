# Writes R's answers for test_against_r.py: `Rscript tests/reference/make.R`. Needs jsonlite.
library(survival)
library(splines)
icuSetCollate(locale = "en_US")

# test_against_r.py makes the same tables from the bundled data.
with_extras <- function(data) {
  rownames(data) <- NULL
  row <- seq_len(nrow(data))
  cbind(data, count = 1 + row %% 3, fraction = 0.5 + (row %% 7) / 4, unit = row %% 40)
}
tables <- lapply(list(
  lung = lung, veteran = veteran, pbc = pbc, gbsg = gbsg, heart = heart,
  colon = colon[colon$etype == 2 & colon$id <= 400, ], both = colon[colon$id <= 150, ],
  rotterdam = rotterdam[seq(1, 2982, 6), ]
), with_extras)
tables$lung$`tumour size` <- tables$lung$wt.loss
tables$episodes <- survSplit(Surv(time, status) ~ ., tables$veteran, cut = c(90, 180), episode = "period")
tables$small <- tables$veteran[c("time", "status", "trt", "celltype", "karno")]

cox_cases <- read.delim("tests/reference/cox_cases.tsv", quote = "", na.strings = "")
curve_cases <- read.delim("tests/reference/curve_cases.tsv", quote = "", na.strings = "")

# At most about 12 evenly spaced rows of a long result.
some <- function(x) {
  x <- as.matrix(x)
  unname(x[seq(1, nrow(x), by = ceiling(nrow(x) / 12)), , drop = FALSE])
}
attempt <- function(expression) tryCatch(expression, error = function(e) NULL)
fit_with <- function(fitter, formula, data, weights, ...) {
  call <- list(fitter, as.formula(formula), data = data, ...)
  if (!is.na(weights)) call$weights <- as.name(weights)
  eval(as.call(call))
}

cox_answers <- function(data, formula, weights, ties) {
  fit <- fit_with(quote(coxph), formula, tables[[data]], weights, ties = ties, model = TRUE, eps = 1e-11, toler.chol = 1e-12)
  rows <- tables[[data]][as.integer(rownames(fit$model)[c(2, 9)]), ]
  times <- unname(quantile(fit$y[fit$y[, ncol(fit$y)] == 1, ncol(fit$y) - 1], c(0.2, 0.5))) + 1e-4
  robust <- !is.null(fit$naive.var)
  curves <- lapply(1:2, function(k) attempt({
    curve <- survfit(fit, rows[k, ], conf.type = "log-log")
    at <- summary(curve, times = times)
    stopifnot(length(at$surv) == 2)
    list(survival = cbind(at$surv, at$std.err, at$lower, at$upper), 
         # R interpolates a limit that is not monotone; riskset takes its first crossing.
         median = I(unlist(quantile(curve, 0.5, conf.int = !is.unsorted(-curve$lower, na.rm = TRUE)))))
  }))
  # R's own rounding can split the ties between equal rows.
  rounded <- fit
  rounded$linear.predictors <- round(fit$linear.predictors, 11)
  agreement <- concordance(rounded)
  types <- c("martingale", "deviance", "score", "schoenfeld", "scaledsch", "dfbeta", "dfbetas")
  list(
    names = I(names(coef(fit))), coef = I(unname(coef(fit))), vcov = unname(vcov(fit)),
    n = fit$n, events = fit$nevent, loglik = fit$loglik[2], robust = robust,
    tests = unname(c(2 * diff(fit$loglik), fit$wald.test, fit$score, fit$rscore)),
    concordance = unname(c(agreement$concordance, sqrt(agreement$var))),
    lp = some(fit$linear.predictors),
    residuals = sapply(types, function(type) some(residuals(fit, type)), simplify = FALSE),
    zph = sapply(c("km", "rank", "identity"), function(scale) attempt({
      table <- cox.zph(fit, scale)$table
      list(terms = rownames(table), chisq = unname(table[, 1]), df = unname(table[, 2]))
    }), simplify = FALSE),
    basehaz = attempt(suppressWarnings(some(cbind(basehaz(fit)[1:2], basehaz(fit, centered = FALSE)[1])))),
    # R drops the weights from the smaller models.
    anova = if (!robust && is.na(weights)) attempt(unname(as.matrix(anova(fit))[, 1:3])),
    times = times, curves = curves
  )
}

curve_answers <- function(data, formula, weights) {
  table <- tables[[data]]
  plain <- sub(" \\+ cluster\\(unit\\)", "", formula)
  extra <- if (plain != formula) list(cluster = quote(unit))
  fit <- do.call(fit_with, c(list(quote(survfit), plain, table, weights, conf.type = "log-log"), extra), quote = TRUE)
  times <- unname(quantile(fit$time, c(0.1, 0.3, 0.5))) + 0.25
  at <- summary(fit, times = times, extend = TRUE)
  answers <- list(groups = I(trimws(gsub(" +,", ",", names(fit$strata)))), times = times)
  if (inherits(fit, "survfitms")) {
    return(c(answers, list(incidence = sapply(at[c("pstate", "std.err", "lower", "upper")], function(x) c(x[, -1])))))
  }
  means <- rbind(summary(fit, rmean = times[3])$table)
  c(answers, list(
    table = with(at, cbind(n.risk, n.event, surv, std.err, lower, upper, cumhaz, std.chaz)),
    quantiles = sapply(quantile(fit, c(0.25, 0.5)), function(x) c(t(x))),
    rmst = unname(means[, c("rmean", "se(rmean)"), drop = FALSE]),
    tests = if (is.na(weights) && is.null(extra)) lapply(c(0, 1, 0.5), function(rho) attempt({
      test <- survdiff(as.formula(formula), table, rho = rho)
      list(rho = rho, chisq = test$chisq, p = test$pvalue, counts = cbind(rowSums(cbind(test$obs)), rowSums(cbind(test$exp))))
    }))
  ))
}

answers <- list(
  version = as.character(packageVersion("survival")),
  cox = unname(do.call(Map, c(cox_answers, cox_cases))),
  curves = unname(do.call(Map, c(curve_answers, curve_cases))),
  episodes = unname(as.matrix(tables$episodes[c("tstart", "time", "status", "period", "karno")]))
)
jsonlite::write_json(answers, "tests/reference/survival.json", digits = I(10), auto_unbox = TRUE, na = "null", null = "null")
