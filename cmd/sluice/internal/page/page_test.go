package page

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

const markup = `<img src=x onerror="document.title='run'"></td><script>document.title='run'</script>`

// grid makes up the report of a periodic halo exchange on side by side ranks, of which one is late.
func grid(side int) *report.Report {
	size, late, random := side*side, side*side*2/3, rand.New(rand.NewPCG(1, 2))
	var ranks []report.Rank
	for rank := range size {
		face := report.Traffic{Messages: 2000, Bytes: 2000 << 16}
		k := report.Rank{
			Rank: rank, Host: markup + string(rune('a'+rank/48)), Seconds: 12, EagerLimit: 16 << 10, Waited: 5 + random.Float64(), Transfer: 1, Hidden: random.Float64() / 2,
			Sizes:       []report.Size{{UpTo: 8, Traffic: report.Traffic{Messages: 2000, Bytes: 16000}}, {UpTo: 1 << 16, Traffic: report.Traffic{Messages: 8000, Bytes: 8000 << 16}}},
			Comms:       []report.Comm{{Name: markup, Traffic: face}},
			Outstanding: []int64{9000, 1000},
		}
		if rank == late {
			k.Waited = 0.4
		}
		k.WaitedLong, k.Calls = k.Waited, []report.Call{{Site: callers.Site{Name: "WaitAll", File: "/halo/<script>.go", Line: 33}, Seconds: k.Waited}}
		y, x := rank/side, rank%side
		for _, peer := range []int{y*side + (x+1)%side, y*side + (x+side-1)%side, (rank + side) % size, (rank + size - side) % size} {
			if k.Peers = append(k.Peers, report.Peer{Rank: peer, Traffic: face, Waited: k.Waited / 4}); peer == late {
				k.Peers[len(k.Peers)-1].Waited = k.Waited
			}
		}
		for second := range int64(12) {
			k.Memory = append(k.Memory, report.Sample{Seconds: float64(second + 1), Private: min(second, 4) << 17, Shared: 1<<20 + int64(rank)<<10})
		}
		ranks = append(ranks, k)
	}
	return report.New(report.Job{Program: markup, Size: size, Finished: true, Settings: map[string]string{"SLUICE_INTERFACES": markup}}, ranks)
}

func render(t *testing.T, r *report.Report) string {
	t.Helper()
	page, err := Render(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestThePageStaysSmallAndTextStaysText(t *testing.T) {
	failed := grid(2)
	failed.Finished, failed.Failure, failed.Picture, failed.Ranks = false, markup, markup, failed.Ranks[1:2]
	for name, r := range map[string]*report.Report{"1": grid(1), "576": grid(24), "10000": grid(100), "failed": failed} {
		page := render(t, r)
		if strings.Contains(page, "<script") || strings.Count(page, "<img") != 7 || len(page) > 1<<20 {
			t.Errorf("%s: the page has %d bytes and %d images, or a script", name, len(page), strings.Count(page, "<img"))
		}
	}
}

func TestAJobThatDidNothingHasAPage(t *testing.T) {
	for _, ranks := range [][]report.Rank{nil, {{}}} {
		if page := render(t, report.New(report.Job{Size: len(ranks)}, ranks)); !strings.Contains(page, "had not finished") {
			t.Error(page)
		}
	}
}
