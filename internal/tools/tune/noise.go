package tune

import (
	"math"
	"slices"
)

// doubt is the chance that the true median lies beyond one end of its interval.
const doubt = 0.01

// An estimate is a median with its confidence interval.
type estimate struct {
	samples           int
	median, low, high float64
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// estimateMedian is the sign test, which assumes nothing of the noise: each sample falls below the true median as a
// coin falls heads. With fewer than leastPairs samples the interval has no ends.
func estimateMedian(samples []float64) estimate {
	n := len(samples)
	e := estimate{samples: n, median: 1, high: math.Inf(1)}
	if n == 0 {
		return e
	}
	sorted := slices.Sorted(slices.Values(samples))
	e.median = median(sorted)
	exactly := math.Pow(0.5, float64(n)) // the chance of k heads
	for k, atMost := 0, exactly; atMost <= doubt; k++ {
		e.low, e.high = sorted[k], sorted[n-1-k]
		exactly *= float64(n-k) / float64(k+1)
		atMost += exactly
	}
	return e
}
