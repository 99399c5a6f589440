package face

// windowModes has the constants of the calls that open and close epochs.
var windowModes struct {
	noCheck, noSucceed, all int // assertions, and the union of those that exist
	exclusive, shared       int
}

func defineWindows() {
	wins.open(winKind, "window", "MPI_WIN_NULL", "MPI_ERR_WIN")
	m := &windowModes
	m.noCheck, m.noSucceed = constant("MPI_MODE_NOCHECK"), constant("MPI_MODE_NOSUCCEED")
	m.all = m.noCheck | m.noSucceed | constant("MPI_MODE_NOSTORE") | constant("MPI_MODE_NOPUT") | constant("MPI_MODE_NOPRECEDE")
	m.exclusive, m.shared = constant("MPI_LOCK_EXCLUSIVE"), constant("MPI_LOCK_SHARED")
}

// readAssertions returns the two assertions that change anything. Every call accepts all five, as programs expect.
func readAssertions(assertions int) (noCheck, noSucceed bool, err error) {
	m := &windowModes
	if assertions&^m.all != 0 {
		err = blame("assertions", fail("MPI_ERR_ASSERT", "%#x is not a union of the MPI_MODE_ constants of windows", assertions))
	}
	return assertions&m.noCheck != 0, assertions&m.noSucceed != 0, err
}

func WinFence(assertions int, w *Win) error {
	_, noSucceed, err := readAssertions(assertions)
	if err != nil {
		return err
	}
	return w.Fence(noSucceed)
}

func WinPost(g *Group, assertions int, w *Win) error {
	if _, _, err := readAssertions(assertions); err != nil {
		return err
	}
	return w.Post(g.Group)
}

func WinStart(g *Group, assertions int, w *Win) error {
	noCheck, _, err := readAssertions(assertions)
	if err != nil {
		return err
	}
	return w.Start(g.Group, noCheck)
}

func WinLock(lockType, rank, assertions int, w *Win) error {
	m := &windowModes
	if lockType != m.exclusive && lockType != m.shared {
		return blame("lock_type", fail("MPI_ERR_LOCKTYPE", "it is %d, and must be MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED", lockType))
	}
	noCheck, _, err := readAssertions(assertions)
	if err != nil {
		return err
	}
	return w.Lock(rank, lockType == m.exclusive, noCheck)
}

func WinLockAll(assertions int, w *Win) error {
	noCheck, _, err := readAssertions(assertions)
	if err != nil {
		return err
	}
	return w.LockAll(noCheck)
}

func WinComplete(w *Win) error             { return w.Complete() }
func WinWait(w *Win) error                 { return w.Wait() }
func WinTest(w *Win) (bool, error)         { return w.Test() }
func WinUnlock(rank int, w *Win) error     { return w.Unlock(rank) }
func WinUnlockAll(w *Win) error            { return w.UnlockAll() }
func WinFlush(rank int, w *Win) error      { return w.Flush(rank, false) }
func WinFlushLocal(rank int, w *Win) error { return w.Flush(rank, true) }
func WinFlushAll(w *Win) error             { return w.FlushAll(false) }
func WinFlushLocalAll(w *Win) error        { return w.FlushAll(true) }
func WinSync(w *Win) error                 { return w.Sync() }

// The direct calls decline a negative rank, which may be MPI_PROC_NULL, and assertions that do not exist.

// asserts reports whether the assertions at an index exist.
func (a Arguments) asserts(i int) bool { return a.Int(i)&^windowModes.all == 0 }

func DirectWinFence(a Arguments) error {
	if w := findWin(a.Handle(1)); w != nil && a.asserts(0) {
		return w.Fence(a.Int(0)&windowModes.noSucceed != 0)
	}
	return ErrDeclined
}

func DirectWinPost(a Arguments) error {
	if g, w := groups.find(a.Handle(0)), findWin(a.Handle(2)); g != nil && w != nil && a.asserts(1) {
		return w.Post(g.Group)
	}
	return ErrDeclined
}

func DirectWinStart(a Arguments) error {
	if g, w := groups.find(a.Handle(0)), findWin(a.Handle(2)); g != nil && w != nil && a.asserts(1) {
		return w.Start(g.Group, a.Int(1)&windowModes.noCheck != 0)
	}
	return ErrDeclined
}

func DirectWinTest(a Arguments) error {
	w := findWin(a.Handle(0))
	if w == nil || a.Int(1) < firstPage {
		return ErrDeclined
	}
	ended, err := w.Test()
	if err == nil {
		*at[int32](a.Address(1)) = int32(flag(ended))
	}
	return err
}

func DirectWinLock(a Arguments) error {
	lockType, rank, w := a.Int(0), a.Int(1), findWin(a.Handle(3))
	if m := &windowModes; w != nil && rank >= 0 && (lockType == m.exclusive || lockType == m.shared) && a.asserts(2) {
		return w.Lock(rank, lockType == m.exclusive, a.Int(2)&m.noCheck != 0)
	}
	return ErrDeclined
}

func DirectWinLockAll(a Arguments) error {
	if w := findWin(a.Handle(1)); w != nil && a.asserts(0) {
		return w.LockAll(a.Int(0)&windowModes.noCheck != 0)
	}
	return ErrDeclined
}

func DirectWinUnlock(a Arguments) error {
	if rank, w := a.Int(0), findWin(a.Handle(1)); w != nil && rank >= 0 {
		return w.Unlock(rank)
	}
	return ErrDeclined
}

func DirectWinFlush(a Arguments) error {
	if rank, w := a.Int(0), findWin(a.Handle(1)); w != nil && rank >= 0 {
		return w.Flush(rank, false)
	}
	return ErrDeclined
}

func DirectWinFlushLocal(a Arguments) error {
	if rank, w := a.Int(0), findWin(a.Handle(1)); w != nil && rank >= 0 {
		return w.Flush(rank, true)
	}
	return ErrDeclined
}

func DirectWinFlushAll(a Arguments) error {
	if w := findWin(a.Handle(0)); w != nil {
		return w.FlushAll(false)
	}
	return ErrDeclined
}

func DirectWinFlushLocalAll(a Arguments) error {
	if w := findWin(a.Handle(0)); w != nil {
		return w.FlushAll(true)
	}
	return ErrDeclined
}

func DirectWinUnlockAll(a Arguments) error {
	if w := findWin(a.Handle(0)); w != nil {
		return w.UnlockAll()
	}
	return ErrDeclined
}

func DirectWinSync(a Arguments) error {
	if w := findWin(a.Handle(0)); w != nil {
		return w.Sync()
	}
	return ErrDeclined
}

func DirectWinComplete(a Arguments) error {
	if w := findWin(a.Handle(0)); w != nil {
		return w.Complete()
	}
	return ErrDeclined
}

func DirectWinWait(a Arguments) error {
	if w := findWin(a.Handle(0)); w != nil {
		return w.Wait()
	}
	return ErrDeclined
}
