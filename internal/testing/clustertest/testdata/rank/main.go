// Rank exchanges 1 MiB with every other rank, and says where it runs. It is the twin of ../rank.c. Then:
//
//	finish  it finalizes
//	repeat  it exchanges again and again, until its working folder has a file named enough
//	pause   it exchanges once more, when there is a file that the next argument names
//	wait    it waits for a message that never comes
//	abort   the last rank aborts with code 7, and the others wait
//
// With these it only prints "joined", and sends nothing:
//
//	idle    it waits
//	vanish  the last rank exits with status 3, and the others wait
//	late    it goes on as for finish, when there is a file that the next argument names
package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sluice-mpi/sluice/mpi"
)

const block = 1 << 18

func exchange(world *mpi.Comm) error {
	rank, size := world.Rank(), world.Size()
	out, in := make([]int32, size*block), make([]int32, size*block)
	for i := range out {
		out[i] = int32(i*size + rank)
	}
	var requests []mpi.Request
	for peer := range size {
		requests = append(requests,
			mpi.Irecv(world, in[peer*block:][:block], peer, 0), mpi.Isend(world, out[peer*block:][:block], peer, 0))
	}
	if err := mpi.WaitAll(requests...); err != nil {
		return err
	}
	for i, got := range in {
		if got != int32((rank*block+i%block)*size+i/block) {
			return fmt.Errorf("element %d is wrong", i)
		}
	}
	sum := []int32{int32(rank)}
	if err := mpi.Allreduce(world, sum, sum, mpi.Sum); err != nil {
		return err
	}
	if int(sum[0]) != size*(size-1)/2 {
		return fmt.Errorf("the sum is %d", sum[0])
	}
	return nil
}

func repeat(world *mpi.Comm) error {
	for enough := []int32{0}; enough[0] == 0; {
		if _, err := os.Stat("enough"); err == nil {
			enough[0] = 1
		}
		if err := errors.Join(exchange(world), mpi.Allreduce(world, enough, enough, mpi.Sum)); err != nil {
			return err
		}
	}
	return nil
}

func awaitFile(name string) {
	for _, err := os.Stat(name); err != nil; _, err = os.Stat(name) {
		time.Sleep(10 * time.Millisecond)
	}
}

func wait(world *mpi.Comm) error {
	_, err := mpi.Recv(world, []int32{0}, mpi.AnySource, 1)
	return err
}

func main() {
	mpi.Run(func(world *mpi.Comm) error {
		last := world.Rank() == world.Size()-1
		if os.Args[1] == "idle" || os.Args[1] == "vanish" {
			fmt.Println("joined")
			if last && os.Args[1] == "vanish" {
				os.Exit(3)
			}
			return wait(world)
		}
		if os.Args[1] == "late" {
			fmt.Println("joined")
			awaitFile(os.Args[2])
		}
		if err := exchange(world); err != nil {
			return err
		}
		neighbours, err := world.SplitByHost(0)
		if err != nil {
			return err
		}
		if err := world.Barrier(); err != nil {
			return err
		}
		host, _ := os.Hostname()
		fmt.Printf("rank %d on %s with %d\n", world.Rank(), host, neighbours.Size())
		switch os.Args[1] {
		case "finish", "late":
			return nil
		case "pause":
			awaitFile(os.Args[2])
			return exchange(world)
		case "repeat":
			return repeat(world)
		case "abort":
			if last {
				world.Abort(7)
			}
		}
		return wait(world)
	})
}
