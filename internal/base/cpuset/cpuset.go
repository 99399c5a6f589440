// Package cpuset reads and writes lists of CPUs in the kernel's notation, such as "0-3,8".
package cpuset

import (
	"fmt"
	"strconv"
	"strings"
)

// Limit is above the number of any CPU.
const Limit = 1 << 16

// Parse returns the CPUs of list, in its order. The result is not nil, even for an empty list.
func Parse(list string) ([]int, error) {
	cpus := []int{}
	for span := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == '\n' }) {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(from)
		last, errLast := strconv.Atoi(to)
		if errFirst != nil || errLast != nil || last < first || last >= Limit {
			return nil, fmt.Errorf("%q is not a list of CPUs such as 0-3,8", list)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// Format is the inverse of Parse.
func Format(cpus []int) string {
	var spans []string
	for len(cpus) > 0 {
		n := 1
		for n < len(cpus) && cpus[n] == cpus[0]+n {
			n++
		}
		span := strconv.Itoa(cpus[0])
		if n > 1 {
			span += "-" + strconv.Itoa(cpus[n-1])
		}
		spans, cpus = append(spans, span), cpus[n:]
	}
	return strings.Join(spans, ",")
}
