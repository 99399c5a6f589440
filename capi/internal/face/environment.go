package face

import (
	"os"
	"runtime"
	"strconv"
	"strings"
)

var hostName, hostErr = os.Hostname()

// describeEnvironment sets the keys of MPI_INFO_ENV that are known by now.
func describeEnvironment(i *Info, arguments []string) {
	set := func(key, value string) { i.Set(key, value[:min(len(value), constant("MPI_MAX_INFO_VAL")-1)]) }
	if arguments == nil {
		arguments = os.Args
	}
	if len(arguments) > 0 {
		set("command", arguments[0])
		set("argv", strings.Join(arguments[1:], " "))
	}
	if hostErr == nil {
		set("host", hostName)
	}
	if folder, err := os.Getwd(); err == nil {
		set("wdir", folder)
	}
	set("arch", runtime.GOARCH)
	set("mpi_memory_alloc_kinds", memoryKinds)
	if i == environmentInfo && process.engine != nil {
		level, _ := threadLevels.fromC(int(process.threadLevel.Load()))
		set("thread_level", level)
		set("maxprocs", strconv.Itoa(process.engine.Size()))
	}
}

func GetProcessorName(name Chars) (int, error) {
	return name.put(hostName, abi.maxProcessorName), hostErr
}

// GetHwResourceInfo gives no keys: the only resource that Sluice tells apart is shared memory.
func GetHwResourceInfo() (*Info, error) { return newInfo() }

func XGPUQuerySupport(int) (bool, error) { return false, nil }
