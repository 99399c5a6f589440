package boot

import "time"

// awaitOutput waits only on Linux.
func awaitOutput(time.Duration, ...int) {}
