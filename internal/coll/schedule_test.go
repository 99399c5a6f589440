package coll

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// eachAlgorithm calls f for every algorithm of every kind but the neighbourhood ones.
func eachAlgorithm(f func(k kind, a *algorithm)) {
	for k := range neighborAllgather {
		for _, a := range algorithms[k] {
			f(k, a)
		}
	}
}

// eachOnOneHost is eachAlgorithm for those that can run on one host.
func eachOnOneHost(f func(k kind, a *algorithm)) {
	eachAlgorithm(func(k kind, a *algorithm) {
		if !a.spansHosts {
			f(k, a)
		}
	})
}

// eachAcrossHosts is eachAlgorithm for those that can run on several.
func eachAcrossHosts(f func(k kind, a *algorithm)) {
	eachAlgorithm(func(k kind, a *algorithm) {
		if !a.inArena {
			f(k, a)
		}
	})
}

// quadratic says whether the schedules of all ranks together have about a step for each pair.
func quadratic(k kind, a *algorithm) bool {
	return k >= allgather && k <= alltoallv || k.scatters() || a == &elected || a == &sliced || a == &sharedReduce
}

func TestSchedulesMatchAndFinish(t *testing.T) {
	t.Parallel()
	sizes := []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 24, 33, 63, 64, 65, 129}
	eachOnOneHost(func(k kind, a *algorithm) {
		for salt, size := range sizes {
			for _, count := range []int{0, 1, 5, 1 << 22 / size / size, 1 << 26 / size / size / size} {
				if scaled() && (size > 33 || count > 5 && size%4 != 1) {
					continue
				}
				c := trial{kind: k, count: count, element: 1 + salt%3, root: salt * 5 % size, salt: salt + count}
				if err := checkSchedules(c, a, size, 0); err != nil {
					t.Errorf("%v %s, %d ranks, %+v: %v", k, a.name, size, c, err)
				}
			}
		}
	})
}

func TestSchedulesOfLargeJobs(t *testing.T) {
	t.Parallel()
	eachOnOneHost(func(k kind, a *algorithm) {
		sizes, counts := []int{1000, 2049, 4096}, []int{1, 40000}
		if quadratic(k, a) || k >= gather && k <= scatterv {
			counts = []int{1}
		} else if a == &combining {
			counts[1] = 300 // enough for several rounds
		}
		if quadratic(k, a) {
			sizes = []int{257} // exhaustive_test.go goes further
		}
		if scaled() {
			sizes = []int{min(sizes[0], 200)}
		}
		for salt, size := range sizes {
			for _, count := range counts {
				c := trial{kind: k, count: count, element: 1, root: size / 3, salt: salt}
				if err := checkSchedules(c, a, size, 0); err != nil {
					t.Errorf("%v %s, %d ranks, %+v: %v", k, a.name, size, c, err)
				}
			}
		}
	})
}

func TestSchedulesOfIntercommunicators(t *testing.T) {
	t.Parallel()
	for k := range scan {
		for salt, groups := range [][2]int{{1, 1}, {1, 4}, {5, 2}, {3, 70}, {64, 65}} {
			size := groups[0] + groups[1]
			for _, count := range []int{0, 1, 1 << 21 / size / size} {
				c := trial{kind: k, count: count, element: 1, root: salt * 3 % size, salt: salt}
				if err := checkSchedules(c, nil, size, groups[0]); err != nil {
					t.Errorf("%v, groups of %v, %+v: %v", k, groups, c, err)
				}
			}
		}
	}
}

// The bytes do not fit 32 bits, though the count does.
func TestSchedulesOfHugeBuffers(t *testing.T) {
	t.Parallel()
	eachOnOneHost(func(k kind, a *algorithm) {
		if scaled() && (a != algorithms[k][0] || k%4 != 1) {
			return
		}
		if err := checkSchedules(trial{kind: k, count: 1<<29 + 3, element: 1, root: 1, salt: 1}, a, 2, 0); err != nil {
			t.Errorf("%v %s: %v", k, a.name, err)
		}
	})
}

func TestDryRunCatchesBadSchedules(t *testing.T) {
	next := func(b *builder) int { return b.after(b.rank, 1) }
	previous := func(b *builder) int { return b.after(b.rank, -1) }
	for want, build := range map[string]func(b *builder){
		"deadlock": func(b *builder) {
			b.send(next(b), b.input())
			b.wait(0)
			b.recv(previous(b), b.output())
		},
		"bytes meet":   func(b *builder) { b.sendrecv(next(b), b.input().part(0, word), previous(b), b.output()) },
		"on their way": func(b *builder) { b.recv(previous(b), b.output()); b.recv(previous(b), b.output()) },
		"scratch":      func(b *builder) { b.temp(2 * b.bytes) },
		"lies outside": func(b *builder) { b.copy(b.output(), b.commonBank(b.bytes)) },
		"last is comp": func(b *builder) { b.arrive(); b.arrive() },
	} {
		var d dryRun
		var err error
		for me := range 3 {
			b := builder{geometry: geometry{rank: me, size: 3, bank: bankBytes(3)}}
			b.in.Len, b.out.Len, b.bytes = invitedLimit, invitedLimit, invitedLimit
			err = cmp.Or(err, d.add(&b, &algorithm{build: build}, intra(me, 3), mostScratch))
		}
		if err == nil {
			err = d.finish()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a complaint of %q", err, want)
		}
	}
}

func TestSettingNamesEveryAlgorithm(t *testing.T) {
	have := map[string][]string{}
	eachAlgorithm(func(k kind, a *algorithm) { have[kinds[k].family] = append(have[kinds[k].family], a.name) })
	postedLength := params.Algorithms()
	for family, names := range have {
		if names = slices.Compact(slices.Sorted(slices.Values(names))); !slices.Equal(names, postedLength[family]) {
			t.Errorf("%s has %v, but the setting takes %v", family, names, postedLength[family])
		}
	}
	if len(have) != len(postedLength) {
		t.Errorf("the setting takes %d collectives, but there are %d", len(postedLength), len(have))
	}
}
