package fault

// The classes that only windows have.
const (
	Attach       Class = "memory cannot be attached"
	Displacement Class = "invalid displacement"
	Epoch        Class = "access outside an epoch"
	Flavor       Class = "wrong flavor of window"
	NoMemory     Class = "out of memory"
	Range        Class = "access outside the window"
	Shared       Class = "memory cannot be shared"
	Size         Class = "invalid size"
	Window       Class = "invalid window"
)
