//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/sluice-mpi/sluice/internal/testing/testbed"
)

// byHand holds the probe's argument for each pattern.
var byHand = map[string]string{"alltoall": "0", "by-hand": "1"}

// linkMilliseconds returns how long the busiest link takes to carry one round, in full Ethernet frames.
// A link passes a burst at once after a pause, so a round of small blocks can take less.
func (t *trial) linkMilliseconds(block int) float64 {
	const frame, payload = 1514, 1448
	blocksPerMbit := 0.0
	if t.rate > 0 {
		blocksPerMbit = float64(t.hosts-1) / float64(t.rate)
	}
	if t.trunk > 0 {
		near := t.hosts / 2
		blocksPerMbit = max(blocksPerMbit, float64(near*(t.hosts-near))/float64(t.trunk))
	}
	return blocksPerMbit * float64(block*t.each*t.each) * 8 * frame / payload / 1e3
}

type result struct {
	milliseconds    float64
	drops, timeouts int
}

// measure runs one job on new hosts, so that TCP remembers nothing of the job before.
func (t *trial) measure(ctx context.Context, work string, start starter, pattern string, block int) (r result, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, t.timeout, fmt.Errorf("no result in %v", t.timeout))
	defer cancel()
	dir, err := os.MkdirTemp(work, "bed")
	if err != nil {
		return r, err
	}
	bed, err := testbed.New(dir, t.network())
	if err != nil {
		return r, err
	}
	defer bed.Close()
	command, err := start(bed)
	if err != nil {
		return r, err
	}
	ranks := t.hosts * t.each
	command = append(command, strconv.Itoa(block*ranks*ranks), byHand[pattern], strconv.Itoa(t.rounds))
	job := bed.Hosts[0].Command(ctx, command...)
	job.Stderr = os.Stderr
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "SLUICE_") || strings.HasPrefix(entry, "OMPI_MCA_") {
			job.Env = append(job.Env, entry)
		}
	}
	output, err := job.Output()
	if err != nil {
		return r, errors.Join(context.Cause(ctx), err)
	}
	_, figure, _ := strings.Cut(string(output), "median_ms ")
	if _, err := fmt.Sscan(figure, &r.milliseconds); err != nil {
		return r, fmt.Errorf("no median_ms in %q", output)
	}
	if r.drops, err = bed.Drops(); err != nil {
		return r, err
	}
	r.timeouts, err = bed.Timeouts()
	return r, err
}
