package face

import (
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// tools is the state of MPI_T, which starts and ends apart from the rest of MPI. Its handles are numbers
// that are never used twice.
var tools struct {
	sync.Mutex
	starts     int
	lastHandle Address
	settings   map[Address]params.Declaration
	sessions   map[Address]toolSession
	written    []string // settings for the start of MPI, as in the environment
}

// tool runs a call of MPI_T with the lock, if the interface has started.
func tool(call func() error) error {
	tools.Lock()
	defer tools.Unlock()
	if tools.starts == 0 {
		return toolError("NOT_INITIALIZED")
	}
	return call()
}

// toolError needs no text: the program gets the code alone.
func toolError(name string) error { return fail("MPI_T_ERR_"+name, "") }

// toolCheck is a call that has no effect, and fails with the named error unless ok.
func toolCheck(ok bool, name string) error {
	return tool(func() error {
		if !ok {
			return toolError(name)
		}
		return nil
	})
}

func toolReady() error { return toolCheck(true, "") }

// toolItem returns the element of a list that the program has asked for.
func toolItem[T any](list []T, index int) (item T, err error) {
	if err = toolCheck(0 <= index && index < len(list), "INVALID_INDEX"); err == nil {
		item = list[index]
	}
	return item, err
}

func toolIndex[T any](list []T, wanted func(T) bool) (int, error) {
	index := slices.IndexFunc(list, wanted)
	return index, toolCheck(index >= 0, "INVALID_NAME")
}

func newToolHandle() Address {
	tools.lastHandle = max(tools.lastHandle, firstPage) + 1
	return tools.lastHandle
}

func TInitThread(required int) (int, error) {
	tools.Lock()
	defer tools.Unlock()
	if tools.starts++; tools.starts == 1 {
		tools.settings, tools.sessions = map[Address]params.Declaration{}, map[Address]toolSession{}
	}
	return required, nil
}

func TFinalize() error {
	return tool(func() error {
		tools.starts--
		return nil
	})
}

// A category has all of the settings, or all of the counters.
type category struct {
	name, help         string
	settings, counters int
}

func categories() []category {
	return []category{
		{name: "settings", help: "What the SLUICE_ environment variables set.", settings: len(params.Declarations())},
		{name: "counters", help: "This rank's traffic, memory and stalls.", counters: len(counters)},
	}
}

func TCategoryGetNum() (int, error)  { return len(categories()), toolReady() }
func TCategoryChanged() (int, error) { return 0, toolReady() }

func TCategoryGetIndex(name string) (int, error) {
	return toolIndex(categories(), func(c category) bool { return c.name == name })
}

func TCategoryGetInfo(index int, name Chars, nameLength Ref, help Chars, helpLength Ref) (int, int, int, error) {
	c, err := toolItem(categories(), index)
	if err == nil {
		name.putSized(c.name, nameLength)
		help.putSized(c.help, helpLength)
	}
	return c.settings, c.counters, 0, err
}

// listMembers stores the indexes of a category's members, which count up from 0.
func listMembers(index, length int, indexes Array, members func(category) int) error {
	c, err := toolItem(categories(), index)
	if err != nil {
		return err
	}
	length = min(length, members(c))
	err = indexes.need(length)
	for i := 0; err == nil && i < length; i++ {
		indexes.at(i).set(i)
	}
	return err
}

func TCategoryGetCvars(index, length int, indexes Array) error {
	return listMembers(index, length, indexes, func(c category) int { return c.settings })
}

func TCategoryGetPvars(index, length int, indexes Array) error {
	return listMembers(index, length, indexes, func(c category) int { return c.counters })
}
