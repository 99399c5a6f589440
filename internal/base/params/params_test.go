package params

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

func TestEveryFieldIsDeclaredOnce(t *testing.T) {
	const derived = 1 // EagerLimitGiven
	if fields := reflect.TypeFor[Settings]().NumField() - derived; fields != len(Declarations()) {
		t.Fatalf("%d fields, but %d declarations", fields, len(Declarations()))
	}
	if s, err := FromEnviron([]string{"HOME=/", "SLUICE_BUDGET= "}); err != nil || s != Default() {
		t.Fatalf("got %+v, %v; want the defaults", s, err)
	}
}

func TestValuesAreRead(t *testing.T) {
	want := Default()
	want.Budget, want.EagerLimit, want.LaneSize, want.Lanes = 3*MiB/2, 0, 4*KiB, 0
	want.Copy, want.Spin, want.Check, want.EagerLimitGiven = "staging", 2*time.Millisecond, true, true
	got, err := FromEnviron([]string{
		"SLUICE_BUDGET=bad", "SLUICE_BUDGET= 1.5 mib", "SLUICE_EAGER_LIMIT=0", "SLUICE_LANE_SIZE=4K",
		"SLUICE_LANES=0", "SLUICE_COPY=Staging", "SLUICE_SPIN=2 MS", "SLUICE_CHECK=On",
	})
	if err != nil || got != want {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestBadValuesAreExplained(t *testing.T) {
	for entry, why := range map[string]string{
		"SLUICE_BUDGET=lots":                 "not a size",
		"SLUICE_BUDGET=-1":                   "not a size",
		"SLUICE_BUDGET=1e6":                  "not a size",
		"SLUICE_BUDGET=8MiBB":                "not a size",
		"SLUICE_BUDGET=10.5":                 "not a whole number",
		"SLUICE_BUDGET=0":                    "too small",
		"SLUICE_BUDGET=99999999999999999TiB": "too large",
		"SLUICE_BUDGET_MAX=1KiB":             "less than SLUICE_BUDGET",
		"SLUICE_INBOX_SIZE=48KiB":            "not a power of two",
		"SLUICE_LANES=-1":                    "too small",
		"SLUICE_SPIN=50":                     "not a time",
		"SLUICE_COPY=fast":                   "auto, staging or attach",
		"SLUICE_CHECK=maybe":                 "neither on nor off",
	} {
		_, err := FromEnviron([]string{entry})
		if !errors.Is(err, fault.Setting) {
			t.Errorf("%s: got %v", entry, err)
			continue
		}
		name, _, _ := strings.Cut(entry, "=")
		for _, part := range []string{name, why, "allowed: "} {
			if !strings.Contains(err.Error(), part) {
				t.Errorf("%s: %q lacks %q", entry, err, part)
			}
		}
	}
}

func TestSizesRoundTrip(t *testing.T) {
	for _, size := range []int{0, 1, 1023, KiB, KiB + 1, 1536 * KiB, GiB, 2048 * TiB} {
		if got, err := ParseSize(FormatSize(size)); got != size || err != nil {
			t.Errorf("%d as %q reads as %d, %v", size, FormatSize(size), got, err)
		}
	}
}

func TestEverySettingIsExplainedAndSpelt(t *testing.T) {
	for _, d := range Declarations() {
		if d.Help == "" || d.Trades == "" || d.When == "" {
			t.Errorf("%s lacks its meaning, what it trades, or when to change it", d.Name)
		}
		want, got := Default(), Default()
		if err := d.Set(&got, d.Spell(&want)); err != nil || got != want {
			t.Errorf("%s=%s does not read back: %v", d.Name, d.Spell(&want), err)
		}
	}
}
