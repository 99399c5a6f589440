package params

import (
	"strconv"
	"strings"
)

// The units of sizes.
const (
	KiB = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// ParseSize reads a number of bytes with an optional unit, in any case and with any spaces.
// K, KB and KiB all mean 1024 bytes, and likewise M, G and T.
func ParseSize(text string) (int, error) {
	text = squeeze(text)
	number := strings.TrimRight(text, "bikmgt")
	scale := 0
	switch text[len(number):] {
	case "", "b":
		scale = 1
	case "k", "kb", "ki", "kib":
		scale = KiB
	case "m", "mb", "mi", "mib":
		scale = MiB
	case "g", "gb", "gi", "gib":
		scale = GiB
	case "t", "tb", "ti", "tib":
		scale = TiB
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || scale == 0 || strings.Trim(number, "0123456789.") != "" {
		return 0, problem("not a size such as 4096, 64KiB or 1.5GiB")
	}
	bytes := value * float64(scale)
	if bytes >= 1<<53 {
		return 0, problem("too large")
	}
	if scale == 1 && bytes != float64(int(bytes)) {
		return 0, problem("not a whole number of bytes")
	}
	return int(bytes), nil
}

// FormatSize writes bytes in the largest unit that divides it, in a form that ParseSize reads.
func FormatSize(bytes int) string {
	unit := ""
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, larger
	}
	return strconv.Itoa(bytes) + unit
}

// squeeze drops case and spaces.
func squeeze(text string) string {
	return strings.ToLower(strings.Join(strings.Fields(text), ""))
}
