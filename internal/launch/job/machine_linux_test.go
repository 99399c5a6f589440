package job

import (
	"math"
	"os"
	"testing"
	"testing/fstest"
)

func TestTheTightestControlGroupCounts(t *testing.T) {
	files, mount := fstest.MapFS{}, t.TempDir()
	for name, text := range map[string]string{
		"pod/cpu.max": "150000 100000", "pod/memory.max": "max", "pod/rank/cpu.max": "max 100000", "pod/rank/memory.max": "700",
		"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000",
		"cpu/job/cpu.cfs_quota_us": "25000", "cpu/job/cpu.cfs_period_us": "50000", "memory/memory.limit_in_bytes": "900",
	} {
		files[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	if err := os.CopyFS(mount, files); err != nil {
		t.Fatal(err)
	}
	for list, want := range map[string]struct {
		cores  float64
		memory int
	}{
		"0::/pod/rank\n": {1.5, 700},
		"4:memory:/hidden\n3:cpuset:/pod\n2:cpu,cpuacct:/job\n0::/\n": {0.5, 900},
		"1:cpu:/\n": {math.Inf(1), 1000},
		"":          {math.Inf(1), 1000},
	} {
		if g := (controlGroups{mount, list}); g.quota() != want.cores || g.memory(1000) != want.memory {
			t.Errorf("%q gives %v cores and %d bytes; want %v", list, g.quota(), g.memory(1000), want)
		}
	}
}
