package main

import (
	"strings"
	"testing"
)

func sample() *results {
	r := &results{}
	for _, output := range []string{"latency_ns_8 100\nmb_per_s_4096 9e+03\n", "a banner\nlatency_ns_8 900\n", "latency_ns_8 110\n"} {
		r.addOutput("go", output)
	}
	r.addOutput("openmpi", "latency_ns_8 220\nmb_per_s_4096 3000\n")
	r.addOutput("intel", "latency_ns_8 440\nmb_per_s_4096 4500\n")
	r.addOutput(limit, "latency_ns_8 55\n")
	r.addOutput("mpich", "latency_ns_8 1\n")
	r.drop("mpich")
	return r
}

func TestTableHasMediansAndRatiosToTheBestPeer(t *testing.T) {
	got := strings.Join(strings.Fields(sample().table()), " ")
	const want = "go openmpi intel limit go/best latency_ns_8 110 220 440 55 0.5 mb_per_s_4096 9000 3000 4500 - 2"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestNeeds(t *testing.T) {
	for text, met := range map[string]bool{
		"latency_ns_8<=110": true, "latency_ns_8<=109": false,
		"latency_ns_8<=0.5x": true, "latency_ns_8<=0.4x": false,
		"mb_per_s_4096>=2x": true, "mb_per_s_4096>=2.5x": false,
		"latency_ns_8<=2L": true, "mb_per_s_4096>=0.1L": false,
		"absent<=1": false,
	} {
		needs, err := parseNeeds([]string{text})
		if err != nil {
			t.Fatal(err)
		}
		if err := sample().shortfalls(needs, []string{"go", "intel"}); (err == nil) != met {
			t.Errorf("%s: met should be %v, got %v", text, met, err)
		}
	}
	if _, err := parseNeeds([]string{"latency<1"}); err == nil {
		t.Error("a need without = was accepted")
	}
}

func TestSummaryIsOverTheBestPeerOfEachPattern(t *testing.T) {
	var r results
	r.addOutput("c", "a_ns 10\nb_ns 400\nc_ns 25\nwall_s 900\n")
	r.addOutput("openmpi", "a_ns 80\nb_ns 900\nc_ns 50\nwall_s 1\n")
	r.addOutput("intel", "a_ns 90\nb_ns 200\nc_ns 70\nwall_s 1\n")
	if got, want := r.summarize(r.patterns()).String(), "c/best: geometric mean 0.50; worst 2.00, b_ns; 1 of 3 lost"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	r.addOutput("intel", "only_theirs_ns 5\n")
	if got := r.summarize(r.patterns()).String(); !strings.HasPrefix(got, "no mean") {
		t.Errorf("with a figure missing, got %q", got)
	}
}
