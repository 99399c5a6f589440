package coll

import "github.com/sluice-mpi/sluice/internal/p2p/engine"

// A task is a nonblocking or persistent call, which the engine advances.
type task struct {
	operation
	first      *cachedPlan
	check      *check // runs before the call, if there is one
	persistent bool

	share   int        // of a quota; 0 if it needs none
	gate    *operation // the barrier that a persistent call runs if it takes turns (quota.go)
	barrier *plan      // its schedule
	phase   phase
	entered bool // the phase has begun
}

// Start is the nonblocking form.
func (t *Team) Start(c *Call) (engine.Request, error) {
	k, _ := t.runtime.tasks.Get().(*task)
	if k == nil {
		k = new(task)
	}
	if err := t.admitTask(k, c); err != nil {
		return 0, err
	}
	return k.start(nonblockingForm)
}

// Persistent makes an inactive request, for engine.Start. Ranks may start these in different orders.
// So each keeps one tag for life, and none uses the team's arena, where calls must come in one order.
func (t *Team) Persistent(c *Call) (engine.Request, error) {
	k := &task{persistent: true}
	if err := t.admitTask(k, c); err != nil {
		return 0, err
	}
	if then := k.asContinuation(); then != nil {
		return t.engine.PersistentContinuation(t.local.ID, then)
	}
	starts := 0
	return t.engine.Persistent(func() (engine.Request, error) {
		starts++
		k.mode = modeOf(starts)
		return k.start(persistentForm)
	})
}

func (t *Team) admitTask(k *task, c *Call) error {
	t.mu.Lock()
	defer t.unlock()
	k.team, k.engine, k.arena = t, t.engine, t.arena
	counter := &t.calls
	if k.persistent {
		counter = &t.persistents
	}
	if err := t.admit(&k.operation, c, counter); err != nil {
		return err
	}
	if k.persistent {
		if k.tag, k.bank = k.tag|persistentTag, 0; t.giveRings(k) {
			return nil
		}
	}
	if k.placement != nil {
		k.bank = 0 // in the arena's queue, calls would cross the network one at a time
	}
	k.first = k.firstPlan()
	k.first.tasks.Add(1)
	switch {
	case k.first.algorithm.inArena:
		return t.enqueue(&k.operation)
	case k.persistent:
		t.planPersistent(k)
		return nil
	}
	return t.queueNonblocking(k)
}

func (k *task) start(f form) (engine.Request, error) {
	if k.team.runtime.check {
		k.check = newCheck(&k.operation, f)
	}
	if k.gate == nil {
		if k.engine.Observed() {
			k.countShared(&k.first.plan)
		}
		k.begin(&k.first.plan)
	}
	return k.engine.StartTask(k)
}

// MayRunHere implements task.Confined.
func (k *task) MayRunHere() bool {
	confined, ok := k.op.Func.(ConfinedCombiner)
	return !ok || confined.MayRunHere()
}

// Advance implements engine.Task.
func (k *task) Advance() (engine.Request, engine.Result) {
	inTurn := k.gate != nil
	if k.check != nil {
		next, err := k.check.run()
		if next != 0 {
			return next, engine.Result{}
		}
		if k.check = nil; err != nil {
			k.fail(err)
			inTurn = false // it has failed on every rank
		}
	}
	var next engine.Request
	if inTurn {
		next = k.runInTurn()
	} else {
		next = k.run()
	}
	if next != 0 {
		return next, engine.Result{}
	}
	result := resultOf(k.end())
	if !k.persistent {
		if k.share > 0 {
			k.team.nonblocking.giveBack(k.team, k.share)
		}
		pool := &k.team.runtime.tasks
		k.first.tasks.Add(-1)
		k.Call, k.team, k.arena, k.first, k.share = Call{}, nil, nil, nil, 0
		pool.Put(k)
	}
	return 0, result
}

func resultOf(err error) engine.Result {
	return engine.Result{Status: engine.Status{Source: engine.AnySource, Tag: engine.AnyTag}, Err: err}
}
