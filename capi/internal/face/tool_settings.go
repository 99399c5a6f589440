package face

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Each setting is a control variable of the same name. It may be written until MPI starts.

// textCapacity is the count of a control variable that holds text.
const textCapacity = 1024

// startedEngine returns nil until MPI starts. Call it without the lock of tools.
func startedEngine() *engine.Engine {
	process.mu.Lock()
	defer process.mu.Unlock()
	return process.engine
}

// tunedEnviron is the environment, followed by what the program has written through MPI_T.
func tunedEnviron() []string {
	tools.Lock()
	defer tools.Unlock()
	return append(environ(), tools.written...)
}

func controlType(d params.Declaration) (t *Datatype, count int) {
	switch d.Type {
	case params.Size, params.Duration:
		return namedTypes["UNSIGNED_LONG_LONG"], 1
	case params.Count, params.Switch:
		return namedTypes["INT"], 1
	default:
		return namedTypes["CHAR"], textCapacity
	}
}

func TCvarGetNum() (int, error) { return len(params.Declarations()), toolReady() }

func TCvarGetIndex(name string) (int, error) {
	return toolIndex(params.Declarations(), func(d params.Declaration) bool { return d.Name == name })
}

func TCvarGetInfo(index int, name Chars, nameLength Ref, help Chars, helpLength Ref) (int, *Datatype, Address, int, int, error) {
	d, err := toolItem(params.Declarations(), index)
	if err != nil {
		return 0, nil, 0, 0, 0, err
	}
	if d.Unit != "" {
		d.Help += " In " + d.Unit + "."
	}
	name.putSized(d.Name, nameLength)
	help.putSized(d.Help, helpLength)
	scope := constant("MPI_T_SCOPE_ALL_EQ")
	if startedEngine() != nil {
		scope = constant("MPI_T_SCOPE_READONLY")
	}
	t, _ := controlType(d)
	return constant("MPI_T_VERBOSITY_TUNER_BASIC"), t, 0, constant("MPI_T_BIND_NO_OBJECT"), scope, nil
}

func TCvarHandleAlloc(index int, _ Address) (handle Address, count int, err error) {
	d, err := toolItem(params.Declarations(), index)
	if err != nil {
		return 0, 0, err
	}
	_, count = controlType(d)
	err = tool(func() error {
		handle = newToolHandle()
		tools.settings[handle] = d
		return nil
	})
	return handle, count, err
}

// control finds the setting behind a handle, for a call that will use the value at buf.
func control(handle, buf Address) (d params.Declaration, err error) {
	err = tool(func() error {
		var ok bool
		if d, ok = tools.settings[handle]; !ok {
			return toolError("INVALID_HANDLE")
		}
		return Array{address: buf}.need(1)
	})
	return d, err
}

func TCvarHandleFree(handle Ref) error {
	return tool(func() error {
		if _, ok := tools.settings[Address(handle.get())]; !ok {
			return toolError("INVALID_HANDLE")
		}
		delete(tools.settings, Address(handle.get()))
		handle.set(0)
		return nil
	})
}

func TCvarRead(handle, buf Address) error {
	d, err := control(handle, buf)
	if err != nil {
		return err
	}
	var settings params.Settings
	if e := startedEngine(); e != nil {
		settings = *e.Settings()
	} else if settings, err = params.FromEnviron(tunedEnviron()); err != nil {
		return toolError("NOT_ACCESSIBLE") // the start of MPI will say which variable is bad
	}
	t, _ := controlType(d)
	switch number, value := (Ref{buf, t.Size()}), d.Value(&settings); value := value.(type) {
	case int:
		number.set(value)
	case time.Duration:
		number.set(int(value))
	case bool:
		number.set(flag(value))
	case string:
		Chars(buf).put(value, textCapacity)
	}
	return nil
}

func TCvarWrite(handle, buf Address) error {
	d, err := control(handle, buf)
	if err != nil {
		return err
	}
	if startedEngine() != nil {
		return toolError("CVAR_SET_NEVER")
	}
	var text string
	if t, count := controlType(d); count > 1 {
		text = buf.text()
	} else if text = strconv.Itoa(Ref{buf, t.Size()}.get()); d.Type == params.Duration {
		text += "ns"
	}
	if err := d.Set(new(params.Settings), text); err != nil {
		return err
	}
	return tool(func() error {
		tools.written = slices.DeleteFunc(tools.written, func(old string) bool { return strings.HasPrefix(old, d.Name+"=") })
		tools.written = append(tools.written, d.Name+"="+text)
		return nil
	})
}
