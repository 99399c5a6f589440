package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/status"
	"github.com/sluice-mpi/sluice/internal/launch/boot"
	"github.com/sluice-mpi/sluice/mpi"
)

// rankMain is the command "rank STEP...". A step such as "1:exit=3" is for one rank only.
func rankMain() {
	var world *mpi.Comm
	for _, step := range os.Args[1:] {
		if who, rest, limited := strings.Cut(step, ":"); limited {
			if step = rest; who != os.Getenv("PMI_RANK") {
				continue
			}
		}
		verb, argument, _ := strings.Cut(step, "=")
		number, _ := strconv.Atoi(argument)
		var err error
		switch verb {
		case "init":
			world, err = mpi.Init()
		case "barrier":
			err = world.Barrier()
		case "send":
			err = mpi.Send(world, []int{0}, number, 8)
		case "recv":
			_, err = mpi.Recv(world, []int{0}, number, mpi.AnyTag)
		case "finalize":
			err = world.Finalize()
		case "hello":
			fmt.Printf("rank %d of %d\n", world.Rank(), world.Size())
		case "abort":
			world.Abort(number)
		case "fail":
			mpi.Run(func(*mpi.Comm) error { return errors.New("out of luck") })
		default:
			err = plainStep(verb, argument, number)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(99)
		}
	}
}

// exchange joins the job without MPI, publishes a value of size bytes, and checks every rank's. It prints the hosts.
func exchange(size int) error {
	job, err := boot.Join(os.Environ())
	if err != nil {
		return err
	}
	value := func(rank int) string { return strings.Repeat(strconv.Itoa(rank%10), size) }
	if err := errors.Join(job.Put(strconv.Itoa(job.Rank), value(job.Rank)), job.Fence()); err != nil {
		return err
	}
	for rank := range job.Size {
		if got, err := job.Get(rank, strconv.Itoa(rank)); got != value(rank) {
			return errors.Join(fmt.Errorf("rank %d has published %.20q", rank, got), err)
		}
	}
	if _, err := job.Get(0, "missing"); err == nil {
		return errors.New("a key that nobody put was found")
	}
	fmt.Printf("rank %d of program %d sees %v\n", job.Rank, job.App, job.Hosts)
	return job.Finalize()
}

var trapped = make(chan os.Signal, 1)

// plainStep does the steps that need no MPI.
func plainStep(verb, argument string, number int) error {
	switch verb {
	case "exit":
		syscall.Exit(number)
	case "kill":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "interrupt":
		return syscall.Kill(os.Getppid(), syscall.SIGTERM)
	case "exchange":
		return exchange(number)
	case "say":
		fmt.Println(argument)
	case "hang":
		time.Sleep(time.Hour)
	case "overloaded":
		_, err := status.Listen(func(status.Question) []byte {
			answer, _ := json.Marshal(status.Job{})
			return answer
		})
		return err
	case "catch":
		signals := make(chan os.Signal, 4)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGCONT)
		go func() {
			for received := range signals {
				fmt.Println("caught", received)
			}
		}()
	case "trap":
		signal.Notify(trapped, syscall.SIGINT, syscall.SIGTERM)
	case "await":
		<-trapped
	case "read":
		_, err := fmt.Scanln()
		return err
	case "daemon":
		daemon := exec.Command("rank", "hang")
		daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		return daemon.Start()
	case "child":
		child := exec.Command("rank", strings.Split(argument, ",")...)
		child.Stdout, child.Stderr = os.Stdout, os.Stderr
		return child.Run()
	default:
		return fmt.Errorf("no step %q", verb)
	}
	return nil
}
