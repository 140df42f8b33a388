// Reasons to stop: SIGINT, SIGTERM and the clock.
#pragma once

#include <limits>

namespace diverge {

// From now on SIGINT and SIGTERM only make `stop_signal` return them. A process that has not acted on one
// ends at the next that comes some seconds later, or by itself after ten.
void catch_stop_signals();
// The signal that has arrived, or 0.
int stop_signal();

inline constexpr double kNever = std::numeric_limits<double>::infinity();

// Seconds on a monotonic clock that all processes share.
double clock_seconds();
void sleep_seconds(double seconds);

// Of this process, and of every descendant that has been waited for.
double cpu_seconds();

}  // namespace diverge
