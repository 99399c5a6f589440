// Package face serves the C interface. Each exported function named after an MPI call is that call, for
// both ABIs and both widths of count; generated glue checks and translates its arguments through a [Frame].
// The package needs no cgo: package core lends it the one way to call C.
//
// A process has one MPI library and so one rank, which is why this package alone keeps its state in variables.
package face

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/capi/internal/table"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/comm/attr"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/launch/boot"
)

// Shared is struct sluice_shared of capi/core/bridge.h.
type Shared struct {
	standardABI                                              int64
	flush, allocate, environment, started                    Address
	initialized, finalized, running, finalizeAtExit, records atomic.Int32
	ending                                                   boot.Ending
	threadLevel                                              atomic.Int32
	comms                                                    facts[commFact]
	datatypes                                                facts[datatypeFact]
	groups                                                   facts[groupFact]
	ops                                                      facts[opFact]
	commAttributes, datatypeAttributes, winAttributes        attr.Board
}

// Words are the arguments of a C callback.
type Words [8]int

// An Invoker calls a C function. Each argument whose bit is set in byReference is passed as a pointer to a
// copy, and the copies are returned with the function's int result.
type Invoker func(function Address, byReference uint, words Words) (Words, int)

// What Load sets, and nothing changes afterwards.
var (
	shared    *Shared
	invoke    Invoker
	constants map[string]int

	// abi has the values that hot calls need.
	abi struct {
		anySource, anyTag, procNull, root       int
		inPlace, statusIgnore                   Address
		requestNull, messageNull, messageNoProc Handle
		handleWidth                             int
		statusSize, countAt, sourceAt           Address

		cart, graph, distGraph, defaultBlockSize                  int
		maxObjectName, maxProcessorName, maxInfoKey, maxInfoValue int
		// These are indexed by the library's own values.
		likenesses    [comm.Unequal + 1]int
		combiners     [datatype.CombinerResized + 1]int
		orders        [datatype.OrderFortran + 1]int
		distributions [datatype.DistributeCyclic + 1]int
	}
)

// Load prepares the face for the shim's ABI. It runs once, before any call.
func Load(sharedStruct Address, invoker Invoker) {
	shared, invoke = at[Shared](sharedStruct), invoker
	process.boot.Ending = &shared.ending
	column := table.MPICH
	abi.handleWidth, abi.countAt = 4, 0
	if shared.standardABI != 0 {
		column = table.Standard
		abi.handleWidth, abi.countAt = 8, 12
	}
	constants = map[string]int{}
	for c := range table.Constants(column) {
		if value, ok := c.Number(); ok {
			constants[c.Name] = value
			if c.Text != "" {
				defineClass(value, c.Text)
			}
		}
	}
	abi.anySource, abi.anyTag = constant("MPI_ANY_SOURCE"), constant("MPI_ANY_TAG")
	abi.procNull, abi.root = constant("MPI_PROC_NULL"), constant("MPI_ROOT")
	abi.inPlace, abi.statusIgnore = Address(constant("MPI_IN_PLACE")), Address(constant("MPI_STATUS_IGNORE"))
	abi.requestNull = Handle(constant("MPI_REQUEST_NULL"))
	abi.messageNull, abi.messageNoProc = Handle(constant("MPI_MESSAGE_NULL")), Handle(constant("MPI_MESSAGE_NO_PROC"))
	abi.statusSize, abi.sourceAt = Address(4*constant("MPI_F_STATUS_SIZE")), Address(4*constant("MPI_F_SOURCE"))
	abi.cart, abi.graph, abi.distGraph = constant("MPI_CART"), constant("MPI_GRAPH"), constant("MPI_DIST_GRAPH")
	abi.defaultBlockSize = constant("MPI_DISTRIBUTE_DFLT_DARG")
	abi.maxObjectName, abi.maxProcessorName = constant("MPI_MAX_OBJECT_NAME"), constant("MPI_MAX_PROCESSOR_NAME")
	// The standard ABI's limit on a key counts the terminator, and MPICH's does not.
	abi.maxInfoKey, abi.maxInfoValue = constant("MPI_MAX_INFO_KEY")-int(shared.standardABI), constant("MPI_MAX_INFO_VAL")
	tabulate(likenesses, abi.likenesses[:])
	tabulate(combiners, abi.combiners[:])
	tabulate(orders, abi.orders[:])
	tabulate(distributions, abi.distributions[:])

	defineErrhandlers()
	defineInfos()
	sessions.open(sessionKind, "session", "MPI_SESSION_NULL", "MPI_ERR_SESSION")
	comms.open(commKind, "communicator", "MPI_COMM_NULL", "MPI_ERR_COMM")
	defineKeyvals()
	defineWindows()
	defineGroups()
	defineDatatypes()
	defineOps()
	defineFiles()
}

// constant returns a value of constants.txt in the shim's ABI. It costs a map look-up.
func constant(name string) int {
	value, ok := constants[name]
	if !ok {
		panic("the ABI has no constant " + name)
	}
	return value
}

// An enum pairs the names of C constants with the library's own values for them.
type enum[T comparable] map[string]T

func (e enum[T]) fromC(value int) (own T, ok bool) {
	for name, candidate := range e {
		if c, defined := constants[name]; defined && c == value {
			return candidate, true
		}
	}
	return own, false
}

func (e enum[T]) toC(own T) int {
	for name, candidate := range e {
		if candidate == own {
			return constant(name)
		}
	}
	panic("a value has no C constant")
}

// tabulate stores each constant at the index of the library's value.
func tabulate[T ~int | ~uint8](e enum[T], into []int) {
	for name, own := range e {
		into[own] = constant(name)
	}
}

// callC calls a C function whose arguments all pass by value, and returns its int result.
func callC(function Address, arguments ...int) int {
	var words Words
	copy(words[:], arguments)
	_, result := invoke(function, 0, words)
	return result
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

// known translates a constant. One that is none becomes -1, which whoever takes it refuses.
func known(e enum[int], value int) int {
	if own, ok := e.fromC(value); ok {
		return own
	}
	return -1
}
