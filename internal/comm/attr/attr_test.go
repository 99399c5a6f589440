package attr

import (
	"errors"
	"slices"
	"testing"
)

var errRefused = errors.New("refused")

func set(t *testing.T, table *Table[string], key *Key[string], value any) {
	t.Helper()
	if err := table.Set("owner", key, Value{Object: value}); err != nil {
		t.Fatal(err)
	}
}

func TestValuesAreDeletedWhenReplacedAndThenNewestFirst(t *testing.T) {
	var deleted []any
	record := func(_ string, value Value) error {
		deleted = append(deleted, value.Object)
		return nil
	}
	var table Table[string]
	a, b := &Key[string]{Delete: record}, &Key[string]{Delete: record}
	set(t, &table, a, 1)
	set(t, &table, b, 2)
	set(t, &table, a, 3)
	if err := table.Clear("owner"); err != nil || !slices.Equal(deleted, []any{1, 3, 2}) {
		t.Errorf("deleted %v, error %v", deleted, err)
	}
}

func TestAValueWhoseDeletionFailsStays(t *testing.T) {
	var table Table[string]
	key := &Key[string]{Delete: func(string, Value) error { return errRefused }}
	set(t, &table, key, 1)
	for _, err := range []error{table.Set("", key, Value{Object: 2}), table.Delete("", key), table.Clear("")} {
		if value, _ := table.Get(key); !errors.Is(err, errRefused) || value.Object != 1 {
			t.Errorf("value %v, error %v", value, err)
		}
	}
	table.Discard("")
	if _, found := table.Get(key); found {
		t.Error("Discard left the value")
	}
}

func TestCallbacksMayUseTheTable(t *testing.T) {
	var table Table[string]
	var keys [3]Key[string]
	calls := 0
	for i := range keys {
		keys[i].Delete = func(owner string, _ Value) error {
			calls++
			if _, found := table.Get(&keys[i]); !found {
				t.Error("a value is gone before its callback has returned")
			}
			return errors.Join(table.Delete(owner, &keys[i]), table.Delete(owner, &keys[(i+1)%3]))
		}
		set(t, &table, &keys[i], i)
	}
	if err := table.Clear(""); err != nil || calls != 3 || !table.Empty() {
		t.Errorf("%d callbacks, %d values left, error %v", calls, table.count.Load(), err)
	}
}

func TestAFreedKeyLastsAsLongAsItsValues(t *testing.T) {
	released := 0
	key := &Key[string]{
		Copy:     func(_ string, value Value) (Value, bool, error) { return value, true, nil },
		Released: func() { released++ },
	}
	var table, duplicate Table[string]
	set(t, &table, key, 1)
	key.Free()
	key.Free()
	if err := errors.Join(table.CopyTo("", &duplicate), table.Clear("")); err != nil || released != 0 {
		t.Fatalf("released %d times while in use, error %v", released, err)
	}
	if err := duplicate.Clear(""); err != nil || released != 1 {
		t.Errorf("released %d times, error %v", released, err)
	}
}

func TestACopyOnTheBoardEndsWithItsValue(t *testing.T) {
	var table Table[string]
	board, keys := new(Board), make([]Key[string], 1000)
	shown := func(i int) bool { return board[placeOf(uint64(i+1))].name.Load() == uint64(i+1) }
	for i := range keys {
		if err := table.Set("", &keys[i], Value{Address: i}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range keys {
		key := &keys[i]
		for step, change := range []func() bool{
			func() bool { return table.Overwrite(key, i+1, 0) },
			func() bool { return table.Set("", key, Value{Address: i + 2}) == nil },
			func() bool { return table.Delete("", key) == nil },
		} {
			if address, found := table.Publish(key, board, uint64(i+1)); !found || address != i+step || !shown(i) {
				t.Fatalf("key %d, step %d: address %d, found %t, shown %t", i, step, address, found, shown(i))
			}
			if !change() || shown(i) {
				t.Fatalf("key %d, step %d: the change failed or left the copy", i, step)
			}
		}
	}
	if !table.Empty() || table.newest != nil {
		t.Error("attributes are left")
	}
}
