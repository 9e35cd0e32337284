# Writes R's Aalen-Johansen answers for test_transitions.py: Rscript tests/models/make_transitions.R
library(survival)
set.seed(1)

# Subjects enter late, move to and fro between two passing states, and die of two causes.
subject <- function(id) {
  time <- if (runif(1) < 0.25) sample(1:4, 1) else 0
  state <- 0
  rows <- NULL
  repeat {
    stop <- time + sample(1:8, 1)
    event <- sample(setdiff(0:4, state[state > 0]), 1)
    rows <- rbind(rows, data.frame(id, start = time, stop, event))
    if (event > 2 || runif(1) < 0.25) break
    if (event > 0) state <- event
    time <- stop
  }
  cbind(rows, group = id %% 2, centre = id %% 9, weight = round(runif(1, 0.5, 3), 2))
}
data <- do.call(rbind, lapply(1:90, subject))
times <- c(2, 5, 9, 14)

answer <- function(cause, weighted, clustered) {
  # Follow-up ends on entering the state, which makes it absorbing.
  earlier <- ave(data$event == cause, data$id, FUN = function(x) cumsum(x) - x)
  part <- data[earlier == 0, ]
  part$w <- if (weighted) part$weight else 1
  part$unit <- if (clustered) part$centre else part$id
  fit <- survfit(Surv(start, stop, factor(event, 0:4)) ~ group, part,
                 id = id, weights = w, cluster = unit)
  at <- summary(fit, times = times)
  column <- match(cause, fit$states)
  list(cause = cause, weighted = weighted, clustered = clustered,
       estimate = at$pstate[, column], se = at$std.err[, column])
}
cases <- expand.grid(cause = 1:4, weighted = c(FALSE, TRUE), clustered = c(FALSE, TRUE))
answers <- Map(answer, cases$cause, cases$weighted, cases$clustered)
jsonlite::write_json(list(data = data, times = times, answers = answers),
                     "tests/models/transitions.json",
                     dataframe = "columns", digits = 12, auto_unbox = TRUE)
