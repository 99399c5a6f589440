package shm

import (
	"os"
	"slices"
	"testing"
)

func TestRanksNameTheirNearestCommonAncestor(t *testing.T) {
	for name, c := range map[string]struct {
		ranks []ancestry // an empty one has not enrolled
		want  []int32
	}{
		"siblings":         {[]ancestry{{9, 8}, {9, 8}}, []int32{9, 9}},
		"under scripts":    {[]ancestry{{9, 8}, {21, 20, 9, 8}, {22, 20, 9, 8}}, []int32{9, 9, 9}},
		"one is apart":     {[]ancestry{{20, 9}, {}, {21, 9}}, []int32{9, 9}},
		"strangers":        {[]ancestry{{9, 8}, {7, 6}}, nil},
		"too deep to tell": {[]ancestry{{9}, {27, 26, 25, 24, 23, 22, 21, 20}}, nil},
	} {
		s := Heap(Config{Ranks: len(c.ranks), InboxSize: 1 << 10, LaneSize: 1 << 10, StagingSize: 1 << 10})
		var named []int32
		for rank, ancestors := range c.ranks {
			s.entries[rank].ancestors = ancestors
			s.entries[rank].enrolled.Store(ancestors[0] != 0)
		}
		for rank := range c.ranks {
			if pid := s.commonAncestor(rank); s.Enrolled(rank) && pid != 0 {
				named = append(named, pid)
			}
		}
		if !slices.Equal(named, c.want) {
			t.Errorf("%s: the ranks named %v, not %v", name, named, c.want)
		}
	}
}

func TestAnAncestryStartsAtTheParentAndLeavesOutInit(t *testing.T) {
	if _, parent := describeProcess(os.Getpid()); parent != os.Getppid() {
		t.Errorf("the parent is %d, not %d", os.Getppid(), parent)
	}
	if got := ownAncestry(); slices.Contains(got[:], 1) || os.Getppid() > 1 && int(got[0]) != os.Getppid() {
		t.Errorf("got %v for a child of %d", got, os.Getppid())
	}
}
