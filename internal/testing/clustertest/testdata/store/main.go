// Store passes awkward bytes through the launcher, in two rounds, and prints what it was told of the job.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/launch/boot"
	_ "github.com/sluice-mpi/sluice/mpi/pmix"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// meetLast checks that the last fence waits for a rank that is late. All hosts of the test bed have one clock.
func meetLast(job *boot.Job) {
	late := job.Size - 1
	if job.Rank == late {
		must(job.Put("due", time.Now().Add(300*time.Millisecond).Format(time.RFC3339Nano)))
	}
	must(job.Fence())
	text, err := job.Get(late, "due")
	must(err)
	due, err := time.Parse(time.RFC3339Nano, text)
	if must(err); job.Rank == late {
		time.Sleep(time.Until(due))
	}
	if must(job.LastFence()); job.Rank != late && time.Now().Before(due) {
		log.Fatalf("rank %d left the last fence before rank %d came to it", job.Rank, late)
	}
}

func main() {
	job, err := boot.Join(os.Environ())
	must(err)
	if len(os.Args) > 1 {
		fmt.Print(job.Size)
		return
	}
	for round := range 2 {
		key := func(rank int) string { return fmt.Sprintf("key %d=%d", rank, round) }
		value := func(rank int) string { return strings.Repeat("a =\n\x00\xff", rank*(round+1)*100) }
		must(job.Put(key(job.Rank), value(job.Rank)))
		must(job.Fence())
		var readers sync.WaitGroup
		for peer := range job.Size {
			readers.Go(func() {
				if got, err := job.Get(peer, key(peer)); got != value(peer) || err != nil {
					log.Fatalf("rank %d's value came as %q, %v", peer, got, err)
				}
			})
		}
		readers.Wait()
	}
	child, err := exec.Command(os.Args[0], "child").Output()
	must(err)
	fmt.Printf("rank %d of app %d, hosts %v, child of %s\n", job.Rank, job.App, job.Hosts, child)
	meetLast(job)
	must(job.Finalize())
}
