package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// grace is how long a launcher gets to end its ranks, once told to.
const grace = 10 * time.Second

// The race adds these figures to those that a probe prints.
const (
	wallTime     = "wall_s"  // from the launcher's start to its exit
	stepsTime    = "steps_s" // of an application
	resultFigure = "result"  // of an application
)

// measure runs the contestants in turn. One that fails leaves the race.
func (r *race) measure(ctx context.Context, work string) (*results, error) {
	var failures []error
	commands := map[string][]string{}
	for _, who := range r.contestants {
		if command, err := r.prepare(ctx, who, work); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", who, err))
		} else {
			commands[who] = command
		}
	}
	all := &results{}
	for range r.rounds {
		for _, who := range r.contestants {
			if commands[who] == nil {
				continue
			}
			if err := r.measureOnce(ctx, all, who, commands[who]); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", who, err))
				delete(commands, who)
				all.drop(who)
			}
		}
	}
	return all, errors.Join(append(failures, all.disagreement())...)
}

func (r *race) measureOnce(ctx context.Context, all *results, who string, command []string) error {
	began := time.Now()
	output, failure := runOnce(ctx, command, r.timeout)
	app := applications[r.program]
	_, exited := errors.AsType[*exec.ExitError](failure)
	if expected := exited && app != nil && slices.Contains(app.abortsOn, who); failure != nil && !expected {
		return failure
	}
	if app != nil {
		seconds, result, err := app.read(output, r.ranks)
		if err != nil {
			return errors.Join(failure, err)
		}
		all.add(who, stepsTime, seconds)
		all.add(who, resultFigure, result)
	} else {
		all.addOutput(who, output.String())
	}
	all.add(who, wallTime, time.Since(began).Seconds())
	return nil
}

func runOnce(ctx context.Context, command []string, timeout time.Duration) (*transcript, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no result in %v", timeout))
	defer cancel()
	job := exec.CommandContext(ctx, command[0], command[1:]...)
	job.Cancel = func() error { return job.Process.Signal(syscall.SIGTERM) }
	job.WaitDelay = grace
	var output transcript
	var complaints strings.Builder
	job.Stdout, job.Stderr = &output, &complaints
	err := job.Run()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return &output, fmt.Errorf("%w\n%s", err, &complaints)
	}
	return &output, nil
}

// addOutput records the lines that read "name value".
func (r *results) addOutput(who, output string) {
	for line := range strings.Lines(output) {
		name, number, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if value, err := strconv.ParseFloat(number, 64); err == nil {
			r.add(who, name, value)
		}
	}
}
