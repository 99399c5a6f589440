package cpuset

import (
	"slices"
	"testing"
)

func TestListsRoundTrip(t *testing.T) {
	for list, cpus := range map[string][]int{"": {}, "5": {5}, "0-2,8,4-5": {0, 1, 2, 8, 4, 5}} {
		if got, err := Parse(list + "\n"); err != nil || !slices.Equal(got, cpus) || Format(cpus) != list {
			t.Errorf("%q reads as %v, %v, and is written %q", list, got, err, Format(cpus))
		}
	}
	for _, bad := range []string{"a", "-1", "3-1", "0-99999999"} {
		if got, err := Parse(bad); err == nil {
			t.Errorf("%q reads as %v", bad, got)
		}
	}
}

func FuzzList(f *testing.F) {
	f.Add("0-2,8,4-5\n")
	f.Fuzz(func(t *testing.T, list string) {
		if cpus, err := Parse(list); err == nil {
			if again, err := Parse(Format(cpus)); err != nil || !slices.Equal(again, cpus) {
				t.Fatalf("%q does not read back the same: %v", Format(cpus), err)
			}
		}
	})
}
