package face

// The readers of handles. One that is optional gives nil for the null handle, and for any other that names
// no object, since MPI lets a program pass anything where an argument is not significant.

// require is not generic, because a Frame that is passed to a generic function moves to the heap.
func (f *Frame) require(found bool, i int, kind *handleKind, h Handle) {
	if !found {
		f.reject(i, kind.invalid(h))
	}
}

// Newborn reads a communicator whose MPI_Comm_idup need not have completed. mpi4py sets its handler at once.
func (f *Frame) Newborn(i int, h Handle, _ bool) *Comm {
	c := comms.find(h)
	f.require(c != nil, i, &comms.handleKind, h)
	return c
}

// Comm reads a communicator.
func (f *Frame) Comm(i int, h Handle, optional bool) *Comm {
	c := comms.predefined(h)
	if c != nil {
		return c
	}
	if c = comms.find(h); c == nil {
		f.require(optional, i, &comms.handleKind, h)
	} else if err := c.Err(); err != nil && !optional {
		f.reject(i, err)
	}
	return c
}

// Info reads hints. Those that are optional may be MPI_INFO_NULL, but not a wrong handle.
func (f *Frame) Info(i int, h Handle, optional bool) *Info {
	o := infos.find(h)
	f.require(o != nil || optional && h == infos.null, i, &infos.handleKind, h)
	return o
}

// Datatype reads a datatype.
func (f *Frame) Datatype(i int, h Handle, optional bool) *Datatype {
	o := datatypes.find(h)
	f.require(o != nil || optional, i, &datatypes.handleKind, h)
	return o
}

// Errhandler reads an error handler.
func (f *Frame) Errhandler(i int, h Handle, optional bool) *Errhandler {
	o := errhandlers.find(h)
	f.require(o != nil || optional, i, &errhandlers.handleKind, h)
	return o
}

// Group reads a group.
func (f *Frame) Group(i int, h Handle, optional bool) *Group {
	o := groups.find(h)
	f.require(o != nil || optional, i, &groups.handleKind, h)
	return o
}

// Op reads an operation.
func (f *Frame) Op(i int, h Handle, optional bool) *Op {
	o := ops.find(h)
	f.require(o != nil || optional, i, &ops.handleKind, h)
	return o
}

// Session reads a session.
func (f *Frame) Session(i int, h Handle, optional bool) *Session {
	o := sessions.find(h)
	f.require(o != nil || optional, i, &sessions.handleKind, h)
	return o
}

// Request reads a request, which may be null.
func (f *Frame) Request(i int, h Handle, _ bool) Request {
	r, err := findRequest(h)
	if err != nil {
		f.reject(i, err)
	}
	return r
}

// PutRequest stores a request.
func (f *Frame) PutRequest(i int, r Request) {
	Ref{f.Address(i), abi.handleWidth}.setHandle(r.publish())
}
