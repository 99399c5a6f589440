package pmi

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMappingsAreRead(t *testing.T) {
	for mapping, want := range map[string][]int{
		"(vector,(0,1,1))":         {0, 0, 0},
		"(vector,(0,2,2))":         {0, 0, 1, 1, 0},
		"(vector,(0,2,1),(2,1,3))": {0, 1, 2, 2, 2},
		"(vector,(0,1,999999999))": {0, 0},
	} {
		if got, err := ParseMapping(mapping, len(want)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v; want %v", mapping, got, err, want)
		}
	}
	for _, bad := range []string{"", "(vector)", "(vector,(0,0,1))", "(vector,(0,1))", "(vector,(-1,1,1))"} {
		if got, err := ParseMapping(bad, 2); err == nil {
			t.Errorf("%q: got %v", bad, got)
		}
	}
}

func TestMappingsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.IntRange(0, 3), 1, 20).Draw(t, "hosts")
		if got, err := ParseMapping(FormatMapping(hosts), len(hosts)); err != nil || !slices.Equal(got, hosts) {
			t.Fatalf("%s: got %v, %v", FormatMapping(hosts), got, err)
		}
	})
}

const initRequest = "cmd=init pmi_version=1 pmi_subversion=1"

func TestALaterProgramSeesNothingOfTheFirst(t *testing.T) {
	last := make([]string, 2)
	server := NewServer(2, nil, func(rank int, line string) { last[rank] = line })
	for _, step := range []struct {
		rank           int
		request, reply string
	}{
		{0, initRequest, "rc=0"},
		{1, initRequest, "rc=0"},
		{0, "cmd=put key=k value=v", "rc=0"},
		{0, "cmd=finalize", "finalize_ack"},
		{0, initRequest, "rc=0"},
		{0, "cmd=get key=k", "rc=-1"},
		{1, "cmd=get key=k", "value=v"},
		{0, "cmd=barrier_in", ""},
		{1, "cmd=barrier_in", ""},
	} {
		last[step.rank] = ""
		err := server.Handle(step.rank, step.request)
		if got := last[step.rank]; err != nil || !strings.Contains(got, step.reply) || (got == "") != (step.reply == "") {
			t.Fatalf("%+v: got %q, %v", step, got, err)
		}
	}
}

func TestMisuseEndsTheJob(t *testing.T) {
	for _, requests := range [][]string{
		{"hello"},
		{initRequest, initRequest},
		{initRequest, "mcmd=spawn"},
		{initRequest, "cmd=barrier_in", "cmd=barrier_in"},
	} {
		server := NewServer(2, nil, func(int, string) {})
		for i, request := range requests {
			if err := server.Handle(0, request); (err != nil) != (i == len(requests)-1) {
				t.Errorf("%q, at %d: %v", requests, i, err)
			}
		}
	}
}

func TestAbortCarriesItsCodeAndReason(t *testing.T) {
	var abort *Abort
	err := NewServer(1, nil, nil).Handle(0, "cmd=abort exitcode=256 message=no+luck%3D")
	if !errors.As(err, &abort) || *abort != (Abort{256, "no luck="}) || ExitStatus(abort.Code) != 1 {
		t.Fatalf("got %v", err)
	}
}

func TestAnAbortIsShownInOneLine(t *testing.T) {
	if got := (&Abort{1, "no disk\nno luck\n"}).Error(); got != "aborted with code 1: no disk; no luck" {
		t.Errorf("got %q", got)
	}
}
