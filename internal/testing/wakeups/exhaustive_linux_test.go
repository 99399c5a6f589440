//go:build exhaustive

package wakeups

import (
	"flag"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// A safeguard is something that the code does against a lost wake-up, with the edit that leaves it out while GONE holds.
type safeguard struct {
	name    string
	shownBy string // a setting and a scenario
	edit
}

func statement(in, old string) edit { return edit{in, old, "if !GONE { " + old + " }"} }
func condition(in, old string) edit { return edit{in, old, "(!GONE && " + old + ")"} }

var safeguards = []safeguard{
	{"a caller's second look", "lane/ping-pong", condition("progress.sleep", "c.Step()")},
	{"the tick of a sleeping caller", "lane/full ring, receiver away", statement("progress.sleep", "c.startTicking()")},
	{"uncovering before a sleep", "lane/generalized request", edit{"progress.sleep", "true, false, seen", "true, GONE && c.covered, seen"}},
	{"promotion", "lane/two callers", statement("progress", "c.promote()")},
	{"waking parked probes", "lane/parked probe", statement("credit.AddUnexpected", "f.makeDue(n.Key)")},
	{"waking for new work", "lane/work for a sleeper", condition("progress.handOver", "c.hasWork()")},
	{"waking for an event", "lane/generalized request", condition("progress.handOver", "c.Requests.Events != c.eventsAtSleep")},
	{"the tick after a call", "lane/full ring, both away", statement("progress.handOver", "c.startTicking()")},
	{"the tick for an unwatched network", "network/late active message", condition("progress.unwatched", "!c.Router.Watched()")},
	{"the helper's second look", "lane/late sender, receiver away", edit{"progress.helpUntilIdle", "!c.helperStep()", "(GONE || !c.helperStep())"}},
	{"the helper's watch", "network/late receiver, sender away", statement("progress.helpUntilIdle", "c.Router.Watch()")},
	{"arming the helper for any frame", "lane/late sender, receiver away", condition("progress.helperLevel", "!c.ticking")},
	{"the tick's wake-up", "lane/full ring, both away", statement("progress.tick", "c.Router.Wake(transport.Helper)")},
	{"the tick's nudge", "lane/full ring, receiver away", condition("progress.tick", "c.Router.Nudge()")},
	{"uncovering at a tick", "lane/a second request", edit{"progress.tick", "c.activity(), false, false", "c.activity(), false, GONE && c.covered"}},
	{"stopping the tick", "lane/ping-pong", edit{"progress.tick", "active && !c.polling", "(GONE || active) && !c.polling"}},
	{"waking sleepers on failure", "lane/failure", statement("progress.FailAndUnlock", "c.wakeSleepers()")},
	{"unparking on failure", "lane/failure", statement("progress.FailAndUnlock", "c.WakeAll()")},
	{"Leave after Complete", "lane/generalized request", edit{"engine.Complete", "defer e.core.Leave()", "if GONE { defer e.core.Unlock() } else { defer e.core.Leave() }"}},
	{"the ring after Publish", "lane/ping-pong", statement("shm.Publish", "t.ring(p.index, level)")},
	{"the ring after Post", "lane/ping-pong", statement("shm.Post", "t.ring(p.index, transport.OnAnything)")},
	{"the ring after the last part", "lane/in parts", edit{"eager.writeParts", "p.out.Publish(transport.Routine)", "if GONE { host.PublishEarly() } else { p.out.Publish(transport.Routine) }"}},
	{"the fence in Flush", "reordered/staged", statement("shm.Flush", "t.fence.Add(1)")},
	{"announcing room", "lane/full ring", statement("shm.publish", "t.announceRoom()")},
	{"the second try for room", "lane/full ring", edit{"shm.Reserve", "t.askForRoom(p)", "t.askForRoom(p) && !GONE"}},
	{"watching for a sleeper", "network/ping-pong", statement("router.noteLevel", "r.Watch()")},
	{"the watcher's ring", "network/ping-pong", statement("network.watch", "t.config.Ring(transport.OnNudge)")},
	{"the parker's wake-up", "lane/two callers", statement("goruntime.Unpark", "futexWake(&p.state)")},
}

var everywhere = flag.Bool("everywhere", false, "explore every scenario in every setting, which takes minutes")

func TestNoWakeUpIsLostWithTwoDeviations(t *testing.T) {
	explore := build(t)
	// All would take too long. The others have the scenarios in which they differ most from the first.
	for _, part := range [][2]string{
		{"lane", "ping-pong|full|staged$|late|attached|a |active|two|parked|work|generalized|watch|task|idle|failure"},
		{"network", "late sender|active|two callers|generalized|task|idle|failure"},
		{"inbox", "ping-pong|full ring$|active"},
		{"reordered", "staged$"},
		{"spinning", "ping-pong|generalized|failure"},
		{"crowded", "ping-pong|active"},
	} {
		if *everywhere {
			part[1] = ""
		}
		t.Run(part[0], func(t *testing.T) {
			t.Parallel()
			t.Log(run(t, explore, "-deviations", "2", "-run", "^"+part[0]+"/("+part[1]+")"))
		})
	}
}

func TestTheLossOfEachSafeguardIsNoticed(t *testing.T) {
	var edits []edit
	for _, s := range safeguards {
		edits = append(edits, edit{s.in, s.old, strings.ReplaceAll(s.new, "GONE", "(model.Without == `"+s.name+"`)")})
	}
	explore := build(t, edits...)
	run(t, explore, "-deviations", "0") // the edits do no harm until one is chosen
	for _, s := range safeguards {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			out, _ := exec.CommandContext(t.Context(), explore, "-deviations", "2", "-without", s.name, "-run", "^"+s.shownBy+"$").CombinedOutput()
			if !regexp.MustCompile("FAILED: (a program waits|the ranks never come to rest)").Match(out) {
				t.Errorf("it went unnoticed:\n%s", out)
			}
		})
	}
}
