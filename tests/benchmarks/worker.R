# Times one call in R, as worker.py does in Python.
folder <- commandArgs(TRUE)[1]
call <- jsonlite::fromJSON(file.path(folder, "call.json"))
path <- file.path(folder, "data.bin")
data <- as.data.frame(matrix(readBin(path, "double", file.size(path) / 8), ncol = length(call$columns)))
names(data) <- call$columns
memory <- function(field) {
  1024 * as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE)))
}
cpu_time <- function() sum(proc.time()[1:2])

suppressMessages(library(survival))
eval(parse(text = call$setup))
local({
  run <- parse(text = call$run)
  invisible(gc())
  cat("5", file = "/proc/self/clear_refs")
  before <- memory("VmRSS")
  walls <- cpus <- c()
  while (sum(walls) < if (length(walls) > 2) 0.5 else 3) {
    cpu <- cpu_time()
    wall <- Sys.time()
    result <- suppressWarnings(eval(run, globalenv()))
    walls <- c(walls, as.numeric(Sys.time() - wall, units = "secs"))
    cpus <- c(cpus, cpu_time() - cpu)
  }
  peak <- memory("VmHWM") - before
  answer <- if (is.null(call$answer)) c() else eval(parse(text = call$answer))
  cpu <- min(walls) * sum(cpus) / sum(walls)
  writeBin(c(min(walls), cpu, peak, as.numeric(answer)), file.path(folder, "result.bin"))
})
